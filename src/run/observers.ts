// Wraps inspectors and watchers so that they can't harm a run. What they throw is logged, and otherwise ignored.
import type { AnyActorRef, InspectionEvent, Subscription } from 'xstate';
import type { RuntimeOptions } from './options.js';
import type { Watcher } from './watcher.js';

function report(thrown: unknown): void {
  console.error('loopchart: an inspector or watcher failed, and the run went on.', thrown);
}

export function contain<Result>(observe: () => Result): Result | undefined {
  try {
    const result = observe();
    return (result instanceof Promise ? result.catch(report) : result) as Result;
  } catch (thrown) {
    report(thrown);
    return undefined;
  }
}

export function containWatcher(watcher: Watcher): Watcher {
  return {
    event: watcher.event && ((event) => contain(() => watcher.event?.(event))),
    checkpoint: watcher.checkpoint && ((checkpoint) => contain(() => watcher.checkpoint?.(checkpoint))),
    around:
      watcher.around &&
      (<Result>(runId: string, work: () => Promise<Result>): Promise<Result> => {
        // The work's own promise is given back, so a wrapper can neither skip it, repeat it nor change its result.
        let working: Promise<Result> | undefined;
        const once = (): Promise<Result> => {
          working ??= work();
          return working;
        };
        contain(() => void watcher.around?.(runId, once).catch(() => {}));
        return once();
      }),
    parked: () => contain(() => watcher.parked?.()),
    end: () => contain(() => watcher.end?.()),
  };
}

export function toInspector(option: RuntimeOptions['inspect']): ((event: InspectionEvent) => void) | undefined {
  const inspect = option && 'inspect' in option ? option.inspect : option;
  return (
    inspect && ((event) => contain(() => (typeof inspect === 'function' ? inspect(event) : inspect.next?.(event))))
  );
}

/**
 * Inspects only the actors below `host`. The run shares its system with the app's machine, which the runtime's
 * inspector shouldn't see.
 */
export function inspectBelow(host: AnyActorRef, inspect: (event: InspectionEvent) => void): Subscription {
  const below = new WeakSet<object>();
  return host.system.inspect((event) => {
    const { _parent: parent } = event.actorRef as AnyActorRef;
    if (event.type === '@xstate.actor' && parent && (parent === host || below.has(parent))) below.add(event.actorRef);
    if (below.has(event.actorRef)) inspect(event);
  });
}
