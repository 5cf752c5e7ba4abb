import type { FlowEvent } from '../../machines/flow.js';
import type { Said } from '../define/secrets/taken.js';
import type { WaitResponse } from '../states/work/perform.js';
import { randomId } from '../states/work/run-start.js';

/** Something that a run is asked to do. With an id, it is a `Command`. */
export type Order =
  | { readonly type: 'cancel' }
  | ({ readonly type: 'steer' } & Said)
  | { readonly type: 'send'; readonly event: FlowEvent }
  | { readonly type: 'respond'; readonly waitId: string; readonly response: WaitResponse };

/** A run applies a command once, however often the same `id` reaches it. */
export type Command = Order & { readonly id: string };

/** Whether the command is a cancel or a denial. Those have to work even if today's loop no longer fits the run. */
export function isRefusal(command: Order): boolean {
  return command.type === 'cancel' || (command.type === 'respond' && Object(command.response).approved === false);
}

export function withId<Given extends Order>(order: Given & { readonly id?: string }): Given & { readonly id: string } {
  return { ...order, id: order.id ?? randomId(10) };
}
