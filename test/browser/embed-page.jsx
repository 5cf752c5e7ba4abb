// A chat under StrictMode. `?mode=` says how its run starts.
import { connectRun, createRuntime, defineLoop, op } from 'loopchart';
import { useLoop } from 'loopchart/react';
import { StrictMode, useEffect, useState } from 'react';
import { createRoot } from 'react-dom/client';

const mode = new URLSearchParams(location.search).get('mode');
window.log = [];

const local = defineLoop({
  name: 'local',
  instruction: () => 'Ask.',
  init({ input }) {
    log.push(`init ${input}`);
    return op.Wait({ question: 'Which?' });
  },
  finalize: ({ input, outcome }) => void log.push(`${outcome.status} ${input}`),
});

async function openRemote() {
  return connectRun(await (await fetch('/runs', { method: 'POST' })).text());
}

function Chat({ topic }) {
  const open = mode === 'remote' ? openRemote : () => createRuntime({ model: unused }).run(local, `${topic}`);
  const loop = useLoop(open, mode === 'effect' ? {} : { startOn: [{ topic }] });
  useEffect(() => {
    log.push('effect');
    if (mode === 'effect') loop.start();
  }, [loop.start]);
  useEffect(() => {
    window.loop = loop;
  });
  return (
    <>
      <p id="answer">{loop.answer}</p>
      {loop.waits.map(({ waitId, action }) => (
        <button type="button" key={waitId} onClick={() => loop.respond(waitId, { approved: true })}>
          Allow {action}
        </button>
      ))}
    </>
  );
}

const unused = { name: 'unused', protocol: 'text', generate: () => Promise.reject(new Error('Not reached.')) };

function Page() {
  const [topic, setTopic] = useState(1);
  window.setTopic = setTopic;
  return topic > 0 && <Chat topic={topic} />;
}

createRoot(document.getElementById('app')).render(
  <StrictMode>
    <Page />
  </StrictMode>,
);
