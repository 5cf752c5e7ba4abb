// An app's own machine. It investigates with a loop while it pages whoever is on call.
import { type AnyLoop, loopLogic, type Runtime } from 'loopchart';
import { fileAttachment } from 'loopchart/node';
import { type AnyStateMachine, createMachine } from 'xstate';

export function incidentMachine(loop: AnyLoop, runtime: Runtime, runId: string): AnyStateMachine {
  const investigation = loopLogic(loop, runtime, { id: runId, attachments: [fileAttachment('examples/sample.log')] });
  return createMachine({
    id: 'incident',
    initial: 'quiet',
    states: {
      quiet: { on: { ALERT: 'responding' } },
      responding: {
        type: 'parallel',
        onDone: 'resolved',
        states: {
          cause: {
            initial: 'investigating',
            states: {
              investigating: {
                invoke: {
                  src: investigation,
                  input: 'Was this server attacked? (A demo: the model is scripted.)',
                  onDone: 'known',
                },
              },
              known: { type: 'final' },
            },
          },
          people: {
            initial: 'paging',
            states: {
              paging: { after: { 4000: 'escalating' }, on: { ACKNOWLEDGE: 'onIt' } },
              escalating: { after: { 4000: 'onIt' } },
              onIt: { type: 'final' },
            },
          },
        },
      },
      resolved: { type: 'final' },
    },
  });
}
