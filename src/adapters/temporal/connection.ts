/** The parts of a `WorkflowHandle` that loopchart uses. */
export interface TemporalHandle {
  query<Result, Args extends unknown[]>(name: string, ...args: Args): Promise<Result>;
  signal<Args extends unknown[]>(name: string, ...args: Args): Promise<void>;
  result(): Promise<unknown>;
  cancel(): Promise<unknown>;
  describe(): Promise<{ readonly status: { readonly name: string }; readonly memo?: Record<string, unknown> }>;
}

/** A `Client` of `@temporalio/client`. */
export interface TemporalClient {
  readonly workflow: {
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
    getHandle(workflowId: string, execution?: string): TemporalHandle;
  };
}
