// Apart from the database, whose types need those of `pg`, which a user may not have.

/** These methods, each of which returns a promise. */
export type Promised<Methods> = {
  [Name in keyof Methods]: Methods[Name] extends (...args: infer Args) => infer Result
    ? (...args: Args) => Promise<Awaited<Result>>
    : never;
};
