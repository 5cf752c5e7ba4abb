// In formats 1 and 2, what was packed is JSON in zlib's format.
import { inflateSync } from 'node:zlib';

/** The preset dictionary of those formats. Never change it. */
const dictionary = Buffer.from(
  [
    '"feedback":"","note":"","error":{"name":"Error","message":"","parentId":"","type":"timeline","name":"","data":',
    '["set",["guards","spin","recent"],["splice",["timeline"],["set",["vars","',
    '{"runId":"","cause":"iteration.done","phase":"prompt","delta":[["set",["iteration"],["set",["reply"],null],["set",["action"],null]],',
    '"state":"prompt","cause":"iteration.done"}]}',
    '"cause":"op.Continue","phase":"postIteration",["splice",["history",1,"notes"],0,0,[{"kind":"feedback","call":0,"value":"',
    '"}]],["splice",["vars","{"type":"op","seq":"op":"op.Continue","feedback":"state":"postIteration","cause":"op.Continue"}]}',
    '"cause":"action.","phase":"handle",["splice",["history"],1,0,[{"iteration":1,"thought":"","calls":[{"id":"c000","action":"',
    '","args":{"}}],"notes":[]}]],["set",["action"],{"params":{"{"type":"action","seq":"callId":"c000"state":"handle","cause":"action.',
    '"cause":"prompt.ready","phase":"llm",["splice",["prompt","messages"],0,[{"role":"assistant","content":"',
    '"},{"role":"user","content":"<|RESULT_|>\\n<|RESULT_END_|>"}]],["set",["prompt","sections","history"],["set",["prompt","tokens"],',
    '{"type":"prompt","seq":"sections":{"system":,"tools":0,"input":,"history":,"tail":0},"tokens":"state":"llm","cause":"prompt.ready"}]}',
    '"cause":"llm.replied","phase":"verify",["set",["meter","usage","input"],["set",["meter","usage","output"],["set",["window","scale"],',
    '["set",["reply"],{"raw":{"text":"{\\"@action\\":\\"\\",\\"human_readable_thought\\":\\"\\"}","finish":"stop"},"calls":[{"id":"c000',
    '","fields":{"}}],"thought":"","streams":[{"streamId":"","nodeId":"re-act-loop-thought"}]}]],"contentType":"text/markdown"},',
    '{"type":"stream.start","seq":{"type":"stream.delta","seq":{"type":"stream.end","seq":{"type":"model.call","seq":"model":"","ms":',
    ',"firstTokenMs":,"usage":{"input":,"output":,"cached":0,"estimated":true},"finish":"stop"},{"type":"usage","seq":',
    '"state":"verify","cause":"llm.replied"}]}{"runId":"","delta":[["set",["step"],]],"at":1,"events":[{"type":"state","seq":',
    ',"at":1,"runId":"","loop":"","iteration":1,"depth":0,"state":"',
  ].join(''),
);

export function unpackEarlier<Value>(bytes: ArrayBuffer | Uint8Array): Value {
  return JSON.parse(inflateSync(bytes, { dictionary, chunkSize: 2048 }).toString());
}
