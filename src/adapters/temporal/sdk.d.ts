// The parts of Temporal's SDK that this folder calls, so that it builds without the SDK installed.
// test/temporal compiles the folder against the real SDK instead. No public type may refer to these.
declare module '@temporalio/activity' {
  export class Context {
    static current(): Context;
    readonly info: {
      readonly attempt: number;
      readonly activityId: string;
      readonly workflowExecution?: { readonly workflowId: string; readonly runId: string };
    };
    readonly client: import('./connection.js').TemporalClient & {
      withAbortSignal<Result>(signal: AbortSignal, work: () => Promise<Result>): Promise<Result>;
    };
    readonly cancellationSignal: AbortSignal;
    readonly cancellationDetails: { readonly workerShutdown: boolean } | undefined;
    heartbeat(): void;
  }
}

declare module '@temporalio/workflow' {
  export class CancellationScope {
    static current(): CancellationScope;
    static nonCancellable<Result>(work: () => Promise<Result>): Promise<Result>;
    readonly cancelRequested: Promise<never>;
    run<Result>(work: () => Promise<Result>): Promise<Result>;
    cancel(): void;
  }
  type Definition<Args, Result> = { readonly name: string; readonly types?: [Args, Result] };
  export function defineQuery<Result, Args extends unknown[]>(name: string): Definition<Args, Result>;
  export function defineSignal<Args extends unknown[]>(name: string): Definition<Args, void | Promise<void>>;
  export function setHandler<Args extends unknown[], Result>(
    definition: Definition<Args, Result>,
    handler: (...args: NoInfer<Args>) => NoInfer<Result>,
  ): void;
  export function condition(holds: () => boolean): Promise<void>;
  export function continueAsNew(...args: unknown[]): Promise<never>;
  export function scheduleActivity<Result>(name: string, args: unknown[], options: object): Promise<Result>;
  export function workflowInfo(): {
    readonly runId: string;
    readonly historyLength: number;
    readonly historySize: number;
    readonly continueAsNewSuggested: boolean;
  };
}
