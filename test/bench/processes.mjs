import { fork } from 'node:child_process';
import { once } from 'node:events';

/** Nothing of the caller's environment is passed on, so no key is at hand and no tracing is switched on. */
export const env = {
  DO_NOT_TRACK: '1',
  LANGSMITH_TRACING: 'false',
  LANGCHAIN_TRACING_V2: 'false',
  OPENAI_AGENTS_DISABLE_TRACING: '1',
  MASTRA_TELEMETRY_DISABLED: '1',
  OTEL_SDK_DISABLED: 'true',
};

export async function startServer() {
  const server = fork(new URL('server.mjs', import.meta.url), { env });
  const [{ baseURL }] = await once(server, 'message');
  return {
    baseURL,
    whenFull: () => once(server, 'message'),
    async sockets() {
      server.send('count');
      return (await once(server, 'message'))[0].sockets;
    },
    async prompts() {
      server.send('prompts');
      return (await once(server, 'message'))[0].prompts;
    },
    release: () => server.send('release'),
    stop: () => server.kill(),
  };
}

export async function startContestant(engine, { baseURL }, database = '') {
  const child = fork(new URL('contestant.mjs', import.meta.url), [engine, baseURL, database], {
    env,
    execArgv: ['--expose-gc', ...process.execArgv],
  });
  const died = once(child, 'exit').then(() => Promise.reject(new Error(`${engine} failed.`)));
  const reply = async () => (await Promise.race([once(child, 'message'), died]))[0].value;
  await reply();
  return {
    engine,
    ask(command, args) {
      child.send({ command, ...args });
      return reply();
    },
    stop: () => child.kill('SIGKILL'),
  };
}
