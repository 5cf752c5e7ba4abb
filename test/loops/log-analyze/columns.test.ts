// The lines are shaped on real formats, and written for these tests.
import { describe, expect, it } from 'vitest';
import { clock, scan, times } from './logs.js';

const epoch = (at) => 1741946400 + at;
const stamp = (at) => `2025-03-14 ${clock(at)}`;
const levelsOf = ({ levels }) => Object.fromEntries(levels.map(({ level, count }) => [level, count]));
const CAPITALS = ['INFO', 'FATAL'];

describe('a level', () => {
  it.each([
    [
      'after many columns',
      CAPITALS,
      (level, text, at) => `- ${epoch(at)} R${at % 9}-M1 ${stamp(at)} R1 RAS KERNEL ${level} ${text}`,
    ],
    [
      'after columns that come and go',
      CAPITALS,
      (level, text, at) => `${stamp(at)} pool ${'of mine '.repeat(at % 3)}${level} ${text}`,
    ],
    ['past a long prefix', CAPITALS, (level, text, at) => `${stamp(at)} ${'a1b2c3d4-'.repeat(30)} ${level} ${text}`],
    ['in small letters', ['info', 'fatal'], (level, text, at) => `${stamp(at)} web1 shop prod cart ${level} ${text}`],
    ['as a bare word', ['Information', 'Critical'], (level, text, at) => `${stamp(at)} ${level} ${text}`],
    [
      'as a letter',
      ['I', 'F'],
      (level, text, at) => `03-14 ${clock(at)}.811  root  1702  2395 ${level} libc    : ${text}`,
    ],
    [
      'after a thread with spaces',
      ['info', 'fatal'],
      (level, text, at) => `${stamp(at)} [${'my pool '.repeat(at % 3)}7] a.B ${level} ${text}`,
    ],
    ['in the last cell', ['Info', 'Fatal'], (level, text, at) => `${stamp(at)}|stock|${text}|${level}`],
    [
      'in a field of any name',
      ['I', 'F'],
      (level, text, at) => JSON.stringify({ at: epoch(at), lv: level, what: text }),
    ],
    [
      "in a container's line",
      ['info', 'fatal'],
      (level, text, at) => JSON.stringify({ log: `a b c ${level} ${text}\n`, stream: 'stdout', time: stamp(at) }),
    ],
  ])('is read %s', async (_, [routine, fatal], write) => {
    const lines = times(300, (at) =>
      at === 171 ? write(fatal, 'the heap is gone', at) : write(routine, `wrote the page ${at}`, at),
    );
    const digest = await scan(lines);
    expect(levelsOf(digest)).toEqual({ fatal: 1, info: 299 });
    expect(digest.reading.withTime).toBe(300);
    expect(digest.candidates).toMatchObject([{ type: 'fatal', severity: 'high', line: 172 }]);
  });

  it('keeps its column through thousands of fatal records, and after a change of format', async () => {
    const first = times(7000, (at) => `${stamp(at)} n1 ras kernel ${at < 2000 ? 'info' : 'fatal'} parity fault`);
    const second = times(4000, (at) => `${stamp(7000 + at)} a b c d e ${at === 3500 ? 'error' : 'debug'} tick`);
    expect(levelsOf(await scan([...first, ...second]))).toMatchObject({ fatal: 5000, error: 1, info: 2000 });
  });

  it("is the column's, and not a later word's", async () => {
    const lines = times(20, (at) => `${stamp(at)} web1 shop eu info ${at % 5 ? 'saved' : 'ERROR: page was shown'}`);
    expect(levelsOf(await scan(lines))).toEqual({ info: 20 });
  });

  it.each([
    ['a word of one message', (at) => `fetching the info for job ${at} failed`],
    ['the subject of each message', (at) => `rule engine saw alert ${['disk', 'cpu', 'mail'][at % 3]} resolve`],
    ["a ticket's priority", (at) => `ticket ${at} saved with ${at % 2 ? 'normal' : 'critical'} urgency`],
    ['a grade', (at) => `pupil ${at} got ${'ACDEF'[at % 5]} today`],
  ])('is not %s', async (_, message) => {
    expect((await scan(times(50, (at) => `${stamp(at)} ${message(at)}`))).reading.withLevel).toBe(0);
  });
});

describe('a time', () => {
  const utc = ['2025-03-14T10:00:00Z', '2025-03-14T10:01:39Z'];
  const plain = [stamp(0), stamp(99)];
  const loose = (at) => clock(at).replace(/\b0(\d)/g, '$1');
  const compact = (at) => clock(at).replaceAll(':', '');
  it.each([
    ['as an epoch in a later column', (at) => `${9000 + at} node-${at} unix.hw change ${epoch(at)} 1 link is up`, utc],
    ['as milliseconds in a cell', (at) => `web1,${epoch(at)}000,link is up`, utc],
    [
      'compact, in a later column',
      (at) => `web1 app 20250314T${compact(at)} up`,
      ['20250314T100000', '20250314T100139'],
    ],
    ['far into the line', (at) => `${'a1b2c3d4-'.repeat(30)} ${stamp(at)} link is up`, plain],
    [
      'with no zeros in front',
      (at) => `2025314-${loose(at)}:7|Step|3000|changed`,
      ['2025314-10:0:0', '2025314-10:1:39'],
    ],
    [
      'with dashes',
      (at) => `2025-03-14_${clock(at).replaceAll(':', '-')} up`,
      ['2025-03-14_10-00-00', '2025-03-14_10-01-39'],
    ],
    [
      "after a file's name with a time in it",
      (at) => `api.log.1.2025-03-15_13:53:08 ${stamp(at)}.008 7 INFO up`,
      plain,
    ],
    [
      "as a spreadsheet's count of days",
      (at) => `${at ? '' : 'Id,Stamp,Class,Text\n'}${at},${epoch(at) / 86_400 + 25_569},I,link is up`,
      utc,
    ],
    ['on a line of its own', (at) => `${stamp(at)}\nThread 1 advanced`, plain],
    [
      'in three cells',
      (at) => `${at ? '' : 'Id,Month,Date,Time,Content\n'}${at},Mar,14,${clock(at)},link is up`,
      ['Mar 14 10:00:00', 'Mar 14 10:01:39'],
    ],
  ])('is read %s', async (_, write, [from, to]) => {
    expect(await scan(times(100, write))).toMatchObject({
      span: { from, to },
      reading: { records: 100, withTime: 100 },
    });
  });

  it('has its year first where the last part counts the days', async () => {
    const { span } = await scan(['25/06/29', '25/06/30', '25/07/01'].map((date) => `${date} 10:00:00 INFO up`));
    expect(span).toEqual({ from: '25/06/29 10:00:00', to: '25/07/01 10:00:00' });
  });

  it.each([
    ['a phone number', (at) => `call ${1212555000 + at * 7_000_000} ended`],
    ['an id', (at) => `order ${1000000000 + at} shipped`],
  ])('is not %s', async (_, write) => {
    expect((await scan(times(100, write))).span).toBeNull();
  });
});

describe.each([undefined, 2])('a list of records, indented by %s,', (indent) => {
  const records = times(40, (at) => ({
    time: stamp(at),
    level: at === 30 ? 'fatal' : 'info',
    msg: 'the heap',
    tags: ['a'],
  }));
  const header = (size) => Object.fromEntries(times(size, (index) => [`metric_${index}`, [{ at: index }]]));
  const read = (document) => scan([JSON.stringify(document, null, indent)]);

  it.each([
    ['after a header of megabytes', { meta: header(60_000), entries: records }],
    ['under any name, deep down', { meta: header(500), a: { b: { c: { journal: records } } } }],
    ['in an export with a time and a message', { timestamp: stamp(0), message: 'export done', records }],
    ['after a query for a level', { query: { level: 'info', error: null }, found: records }],
    ['in two lists', { web: records.slice(0, 20), sizes: [{ n: 1 }], db: records.slice(20) }],
    ['as lines under any name', { host: 'a', output: records.map(({ time, level }) => `${time} ${level} the heap`) }],
    ['as rows', { columns: ['a', 'b', 'c'], rows: records.map(({ time, level, msg }) => [time, level, msg]) }],
  ])('is found %s', async (_, document) => {
    const digest = await read(document);
    expect(digest.reading).toMatchObject({ records: 40, withTime: 40 });
    expect(levelsOf(digest)).toEqual({ fatal: 1, info: 39 });
  });

  it("is not a record's own list", async () => {
    const record = { time: stamp(0), level: 'fatal', msg: 'gave up', tries: records.slice(0, 3) };
    expect(levelsOf(await read(record))).toEqual({ fatal: 1 });
  });

  it("is a HAR file's entries, and not the messages of a socket in one", async () => {
    const entry = (at) => ({
      startedDateTime: stamp(at),
      _webSocketMessages: [{ type: 'send', time: epoch(at), data: 'hi' }],
      request: { method: 'GET', url: 'https://a.example/pay' },
      response: { status: 503 },
    });
    const pages = [{ startedDateTime: stamp(0), title: 'Home', _metrics: header(3000) }];
    const digest = await read({ log: { version: '1.2', pages, entries: times(40, entry) } });
    expect(digest).toMatchObject({
      reading: { records: 40, withStatus: 40 },
      candidates: [{ type: 'error_burst', count: 40 }],
    });
  });
});
