import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { answer, forged, serve as serveService, vary } from '../loops/http-fuzztest/service.js';
import { expectOneLineError, project, serve } from './harness.js';

it.each(['http_fuzztest', 'default'])(
  'prints and shares no secret of a run of %s',
  async (loop) => {
    const service = await serveService(({ headers }, response) => response.end(`hello ${headers.authorization}`));
    const ids = vary('query', { name: 'id', values: [2] });
    const forge = { ...forged, route_request: { analysis: 'A test.', loop: 'http_fuzztest' } };
    const model = await serve([ids, answer, ids, answer, ids, answer], { forge });
    const { cli, dir } = project();
    const flags = ['--allow-origin', service.origin, '--rate', '1000', '--thread', 't', '--json', ...model.flags];
    const debug = { env: { LOOPCHART_DEBUG: '1' } };
    const request = `GET ${service.origin}/?id=1 HTTP/1.1\nAuthorization: Bearer CANARYbearer`;
    const runs = [
      await cli(['run', loop, request, ...flags], debug),
      await cli(['run', loop, 'Again', ...flags], debug),
    ];
    expect(runs.map(({ code }) => code)).toEqual([0, 0]);
    const [first, second] = runs.map(({ stdout }) => JSON.parse(stdout).runId);

    const commands = [
      ['runs', '--json'],
      ['show', first],
      ['show', second, '--json'],
      ['resume', first, '--json'],
      ['export', second],
      ['export', first, '--output', 'run.json'],
    ];
    runs.push(...(await Promise.all(commands.map((command) => cli(command)))));
    runs.push(await cli(['replay', 'run.json']));
    expect(runs.map(({ code }) => code)).toEqual(runs.map(() => 0));
    const files = readdirSync(dir, { recursive: true, encoding: 'utf8' }).filter((name) =>
      /\.(?:md|http|json)$/.test(name),
    );
    expect(files.join()).toMatch(/debug.+prompt\.md/);
    const out = JSON.stringify([runs, files.map((name) => readFileSync(join(dir, name), 'utf8'))]);
    expect(out.match(/.{0,200}CANARY/g)).toBeNull();

    const fork = [
      'fork',
      'run.json',
      '--turn',
      '1',
      '--effects',
      'live',
      '--loop',
      loop,
      ...(loop === 'default' ? ['--child', '2'] : []),
      ...model.flags,
    ];
    expectOneLineError(await cli(fork), /--secrets FILE.*Bearer \[hidden-1\]/);
    expect(service.requests).toHaveLength(4);
    writeFileSync(join(dir, 'secrets.txt'), 'CANARYbearer\r\n');
    expect(await cli([...fork, '--secrets', 'secrets.txt'])).toMatchObject({ code: 0 });
    expect(service.requests.map(({ headers }) => headers.authorization)).toEqual(Array(6).fill('Bearer CANARYbearer'));
  },
  180_000,
);
