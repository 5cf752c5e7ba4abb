// This type has its own file because `database.ts` needs the types of `pg`, which a user may not have.

/** Makes each of these methods return a promise. */
export type Promised<Methods> = {
  [Name in keyof Methods]: Methods[Name] extends (...args: infer Args) => infer Result
    ? (...args: Args) => Promise<Awaited<Result>>
    : never;
};
