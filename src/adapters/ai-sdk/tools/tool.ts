// The parts of the AI SDK's tools that we use. They are copied here, so that no version has to be installed.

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

/**
 * A tool that the provider runs itself, such as `anthropic.tools.webSearch_20250305()`. The provider's package fills in
 * these fields.
 */
export interface ProviderTool {
  /** Marks the kind of tool. `aiSdkModel` takes only the kind `provider`. */
  readonly type?: string;
  /** The provider's id for the tool, such as `anthropic.web_search_20250305`. */
  readonly id?: string;
  /** The settings that the tool was created with, such as `maxUses`. */
  readonly args?: Readonly<Record<string, unknown>>;
  /** The schema of the tool's input, which loopchart doesn't read. */
  readonly inputSchema: object;
  /** Is false if the provider only defines the tool and your code has to run it. `aiSdkModel` refuses such a tool. */
  readonly isProviderExecuted?: boolean;
  /** Is set if your code runs the tool. `aiSdkModel` refuses such a tool. */
  readonly execute?: unknown;
}
