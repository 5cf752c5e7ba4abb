// Zod before 4.2, and Zod Mini, can't give their JSON Schema unless zod is imported, and it may not be installed. So
// their definitions are read here. The result only informs the model: zod itself checks each call.

type Described = Record<string, unknown>;
type Check = {
  readonly kind: string;
  readonly value?: number;
  readonly inclusive?: boolean;
  readonly regex?: RegExp;
  readonly _zod?: { readonly def: Described };
};
type Length = { readonly value: number } | null;

/** The fields of Zod 3's definitions and of Zod 4's. */
interface Definition
  extends Partial<Record<InnerField, Zod>>,
    Partial<Record<`${'min' | 'max' | 'exact'}Length`, Length>> {
  readonly typeName?: string;
  readonly type: string | Zod;
  readonly shape?: Record<string, Zod> | (() => Record<string, Zod>);
  readonly options?: readonly Zod[];
  readonly items?: readonly Zod[];
  readonly checks?: readonly Check[];
  readonly value?: unknown;
  readonly values?: object;
  readonly entries?: object;
  readonly format?: string;
  readonly defaultValue?: unknown;
  readonly getter?: () => Zod;
}
type InnerField = 'innerType' | 'schema' | 'in' | 'out' | 'element' | 'valueType' | 'left' | 'right';

interface Zod {
  readonly description?: string;
  readonly _def: Definition;
  readonly _zod?: { readonly def: Definition; readonly optin?: string };
  isOptional(): boolean;
}

const FORMATS: Readonly<Record<string, string>> = {
  email: 'email',
  url: 'uri',
  uuid: 'uuid',
  date: 'date',
  datetime: 'date-time',
};

export function describeZod(root: object): Described {
  const [open, names] = [new Set<Zod>(), new Map<Zod, string>()];
  const $defs: Described = {};
  function describe(schema: Zod): Described {
    if (open.has(schema) && !names.has(schema)) names.set(schema, `recursive${names.size}`);
    if (!names.has(schema)) {
      open.add(schema);
      const json = {
        ...describeType(schema, describe),
        ...(schema.description && { description: schema.description }),
      };
      open.delete(schema);
      if (!names.has(schema)) return json;
      $defs[String(names.get(schema))] = json;
    }
    return { $ref: `#/$defs/${names.get(schema)}` };
  }
  const json = describe(root as Zod);
  return names.size > 0 ? { ...json, $defs } : json;
}

function describeType(schema: Zod, describeInner: (inner: Zod) => Described): Described {
  const def = schema._zod?.def ?? schema._def;
  const describe = (inner: Zod | string | undefined): Described =>
    typeof inner === 'object' ? describeInner(inner) : {};
  const kind = def.typeName?.slice('Zod'.length).toLowerCase() ?? def.type;
  switch (kind) {
    case 'object': {
      const fields = Object.entries(callIfFunction(def.shape) ?? {}) as [string, Zod][];
      return {
        type: 'object',
        properties: Object.fromEntries(fields.map(([name, field]) => [name, describe(field)])),
        required: fields.filter(([, field]) => !isOptional(field)).map(([name]) => name),
      };
    }
    case 'string': {
      const { min, max, format, pattern } = readLimits(schema);
      return { type: kind, minLength: min, maxLength: max, format: FORMATS[String(format)], pattern };
    }
    case 'number': {
      const { min, max, above, below, format } = readLimits(schema);
      const type = /int/.test(String(format)) ? 'integer' : kind;
      return { type, minimum: min, maximum: max, exclusiveMinimum: above, exclusiveMaximum: below };
    }
    case 'array': {
      const { min, max } = readLimits(schema);
      return { type: kind, items: describe(def.element ?? def.type), minItems: min, maxItems: max };
    }
    case 'boolean':
    case 'null':
      return { type: kind };
    case 'date':
      return { type: 'string', format: 'date-time' };
    case 'literal':
    case 'enum':
    case 'nativeenum':
      return describeChoices(def.entries ?? def.values ?? [def.value]);
    case 'tuple':
      return { type: 'array', prefixItems: def.items?.map(describe) };
    case 'record':
      return { type: 'object', additionalProperties: describe(def.valueType) };
    case 'union':
    case 'discriminatedunion':
      return { anyOf: def.options?.map(describe) };
    case 'intersection':
      return { allOf: [def.left, def.right].map(describe) };
    case 'nullable':
      return { anyOf: [describe(def.innerType), { type: 'null' }] };
    case 'default':
      return { ...describe(def.innerType), default: callIfFunction(def.defaultValue) };
    case 'lazy':
      return describe(def.getter?.());
    default:
      // Zod 4's `preprocess` pipes a transform into the schema. Other wrappers have the schema first.
      return describe(
        def.in?._zod?.def.type === 'transform' ? def.out : (def.innerType ?? def.schema ?? def.in ?? def.type),
      );
  }
}

function isOptional(schema: Zod): boolean {
  if (schema._zod) return schema._zod.optin !== undefined;
  // Zod 3's `isOptional` parses, which throws on an async refinement.
  return schema._def.schema ? isOptional(schema._def.schema) : schema.isOptional();
}

/** A numeric enum of TypeScript also maps each number back to its name. */
function describeChoices(choices: object): Described {
  const byName = choices as Described;
  const values = Object.values(choices).filter(
    (value) => Array.isArray(choices) || typeof byName[String(value)] !== 'number',
  );
  const types = new Set(values.map((value) => (value === null ? 'null' : typeof value)));
  return { type: types.size === 1 ? [...types][0] : undefined, enum: values };
}

function readLimits({ _zod, _def }: Zod): Described {
  if (_zod) return readZod4Limits(_zod.def);
  const { minLength, maxLength, exactLength, checks = [] } = _def;
  const limits: Described = { min: (exactLength ?? minLength)?.value, max: (exactLength ?? maxLength)?.value };
  for (const { kind, value, inclusive, regex } of checks) {
    if (kind === 'min' || kind === 'length') limits[inclusive === false ? 'above' : 'min'] = value;
    if (kind === 'max' || kind === 'length') limits[inclusive === false ? 'below' : 'max'] = value;
    if (kind === 'regex') limits.pattern = regex?.source;
    if (kind === 'int' || kind in FORMATS) limits.format = kind;
  }
  return limits;
}

function readZod4Limits({ format, checks = [] }: Definition): Described {
  const limits: Described = { format };
  for (const { _zod } of checks) {
    const { check, value, inclusive, minimum, maximum, length, format, pattern } = _zod?.def ?? {};
    if (check === 'greater_than') limits[inclusive ? 'min' : 'above'] = value;
    if (check === 'less_than') limits[inclusive ? 'max' : 'below'] = value;
    if (check === 'min_length' || check === 'length_equals') limits.min = minimum ?? length;
    if (check === 'max_length' || check === 'length_equals') limits.max = maximum ?? length;
    if (format === 'regex') limits.pattern = (pattern as RegExp).source;
    else if (format) limits.format = format;
  }
  return limits;
}

function callIfFunction(value: unknown): unknown {
  return typeof value === 'function' ? value() : value;
}
