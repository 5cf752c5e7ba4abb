/** The parts of a `WorkflowHandle` that loopchart uses. */
export interface TemporalHandle {
  /** Asks the workflow a question, which a worker answers. */
  query<Result, Args extends unknown[]>(name: string, ...args: Args): Promise<Result>;
  /** Sends the workflow a message, which has no reply. */
  signal<Args extends unknown[]>(name: string, ...args: Args): Promise<void>;
  /** Resolves with what the workflow returns. */
  result(): Promise<unknown>;
  /** Asks Temporal to cancel the workflow. */
  cancel(): Promise<unknown>;
  /** Returns the workflow's status and memo, without needing a worker. */
  describe(): Promise<{ readonly status: { readonly name: string }; readonly memo?: Record<string, unknown> }>;
}

/** A `Client` from `@temporalio/client`. Only the members that loopchart uses are listed. */
export interface TemporalClient {
  /** The client's API for workflows. */
  readonly workflow: {
    /** Starts a workflow, and rejects if its id has been used before. */
    start(
      type: string,
      options: {
        workflowId: string;
        taskQueue: string;
        args: unknown[];
        memo: Record<string, unknown>;
        workflowIdReusePolicy: 'REJECT_DUPLICATE';
      },
    ): Promise<unknown>;
    /** Returns a handle on one execution of a workflow, or on its latest. */
    getHandle(workflowId: string, execution?: string): TemporalHandle;
  };
}
