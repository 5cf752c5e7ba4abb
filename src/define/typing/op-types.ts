// An op takes its types from the place where it is returned. But the compiler checks a hook that has no parameter
// before it has inferred the loop's types. In that case the op's type records what was written in it, and the hook's
// type checks that record.

/** Accepts no value, but lets the compiler infer `Value` from what is given in its place. */
export type Infer<Value> = Value extends unknown ? never : Value;

/** Gives `Then` if an op was made where the loop's types aren't known. */
export type IfUntyped<Vars, Then, Else = never> = string extends keyof Vars ? Then : Else;

export type NoSchema = 'Give the loop an `output` schema, or give setupLoop an `output` type';

type KeysOf<Value> = Value extends unknown ? keyof Value : never;
type Items<Value> = Value extends readonly (infer Item)[] ? Item : Value;

/** Records the vars, events and output that were written in an untyped op. These keys exist only in types. */
export type Written<Vars, Patch, Send, Output = never> = string extends keyof Vars
  ? {
      readonly '~var'?: string extends KeysOf<Patch> ? never : KeysOf<Patch>;
      readonly '~vars'?: string extends KeysOf<Patch> ? never : Patch;
      readonly '~send'?: Items<Send> extends infer Event
        ? Event extends { type: infer Type }
          ? string extends Type
            ? never
            : Event
          : never
        : never;
      readonly '~output'?: Output;
    }
  : unknown;

/** Makes lists read-only, since what is written in an op is inferred as a constant. */
type Frozen<Value> = Value extends string | number | boolean | null | undefined
  ? Value
  : unknown extends Value
    ? Value
    : Value extends readonly (infer Item)[]
      ? Item[] extends Value
        ? readonly Frozen<Item>[]
        : { readonly [Key in keyof Value]: Frozen<Value[Key]> }
      : { readonly [Key in keyof Value]: Frozen<Value[Key]> };

/** Checks what `Written` has recorded against the loop's types. */
export interface Fitting<Vars, Output, Sent> {
  readonly '~var'?: KeysOf<Vars> | ([keyof Vars] extends [never] ? PropertyKey : never);
  readonly '~vars'?: { readonly [Key in keyof Vars]?: Vars[Key] | Frozen<Vars[Key]> | undefined } & object;
  readonly '~send'?: Frozen<Sent>;
  readonly '~output'?: unknown extends Output ? NoSchema : Frozen<Output>;
}

/** Widens literal types, since a request that is built in a variable or by `map` has lost its literals. */
type Widened<Value> = Value extends string
  ? string
  : Value extends number
    ? number
    : Value extends boolean
      ? boolean
      : Value extends readonly (infer Item)[]
        ? readonly Widened<Item>[]
        : Value extends Date | bigint
          ? Value | string
          : Value extends object
            ? { readonly [Key in keyof Value]: Widened<Value[Key]> }
            : Value;

type FittingPatch<Given, Declared, Kind extends string> = [keyof Declared] extends [never]
  ? unknown
  : Given extends object
    ? string extends keyof Given
      ? unknown
      : {
          readonly [Key in keyof Given]: Key extends keyof Declared
            ? Kind extends 'var'
              ? Widened<Declared[Key]> | undefined
              : unknown
            : { [Problem in `The child has no ${Kind} "${Key & string}"`]: never };
        }
    : Given;

/** Checks the keys of one request of `op.Spawn`, and its vars and options against those that the child declares. */
type FittingRequest<Request, Known> = {
  readonly [Key in keyof Request]: Key extends 'vars' | 'options'
    ? Request extends { readonly loop: { readonly '~types'?: infer Types extends { vars: unknown; options: unknown } } }
      ? FittingPatch<Request[Key], Types[Key], Key extends 'vars' ? 'var' : 'option'>
      : unknown
    : Key extends Known
      ? unknown
      : never;
};

export type FittingRequests<Requests, Known> = Requests extends readonly unknown[]
  ? { readonly [Index in keyof Requests]: FittingRequest<Requests[Index], Known> }
  : FittingRequest<Requests, Known>;

/**
 * Works as `NoInfer` does. `NoInfer` itself wraps a union, so that the compiler refuses the fields that only some
 * members have.
 */
export type Uninferred<Value> = [Value][Value extends unknown ? 0 : never];
