// What is used of the AI SDK's tools. It is spelled out, so that neither version has to be installed.

/** What the AI SDK's `tool()` and `dynamicTool()` give, in version 6 or 7. */
export interface AiSdkTool {
  readonly type?: string;
  readonly title?: string;
  readonly description?: string | ((options: never) => string);
  readonly inputSchema: object;
  readonly outputSchema?: object;
  readonly contextSchema?: object;
  readonly inputExamples?: readonly { readonly input: unknown }[];
  readonly needsApproval?: boolean | ((input: never, options: never) => boolean | PromiseLike<boolean>);
  readonly onInputStart?: (options: never) => unknown;
  readonly onInputAvailable?: (options: never) => unknown;
  readonly execute?: (input: never, options: never) => unknown;
  readonly toModelOutput?: (options: never) => unknown;
}

/** A tool that a provider runs, such as `anthropic.tools.webSearch_20250305()`. */
export interface ProviderTool {
  readonly type?: string;
  readonly id?: string;
  readonly args?: Readonly<Record<string, unknown>>;
  readonly inputSchema: object;
  readonly isProviderExecuted?: boolean;
  readonly execute?: unknown;
}
