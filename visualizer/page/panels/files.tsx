import type { ReactNode } from 'react';
import type { RunEventOf } from '../../../src/define/events.js';
import { count, turnName } from '../format.js';
import { Fold, Paged } from '../parts/fold.js';
import { Icon, IconButton } from '../parts/icon.js';
import { Markdown } from '../parts/markdown.js';
import { CopyButton, Text } from '../parts/text.js';
import { countUpTo } from '../replay/up-to.js';
import { download } from '../save.js';
import type { View } from '../view.js';

const SHOWN_FILES = 40;

type RunFile = RunEventOf<'artifact' | 'reference'>;

export function FilesPanel({ view: { replay, cursor } }: { view: View }): ReactNode {
  const { files } = replay.story;
  const shown = files.slice(0, countUpTo(files, cursor)).map(({ event }) => event as RunFile);
  if (shown.length === 0)
    return (
      <p className="none">
        {files.length > 0 ? 'No artifact or reference yet at this step.' : 'This run has no artifact or reference.'}
      </p>
    );
  const latestArtifact = shown.findLast(({ type }) => type === 'artifact');
  return (
    <div className="scroll">
      <Paged items={shown.reverse()} size={SHOWN_FILES}>
        {(file) => {
          const title = (
            <>
              <Icon name={file.type === 'artifact' ? 'file' : 'link'} />
              <b>{file.type === 'artifact' ? file.name : file.title}</b>
              <span className="gist">
                {file.loop}, {turnName(file.iteration).toLowerCase()}
              </span>
              <span className="figure">{count(file.content.length)}</span>
            </>
          );
          return (
            <Fold key={file.seq} className="section" title={title} open={file === latestArtifact}>
              {() => <FileContent file={file} />}
            </Fold>
          );
        }}
      </Paged>
    </div>
  );
}

export function FileContent({ file }: { file: RunFile }): ReactNode {
  const { content } = file;
  if (file.type === 'reference') return <Text text={content} />;
  const isMarkdown = file.contentType?.includes('markdown') ?? file.name.endsWith('.md');
  return (
    <>
      <div className="line">
        <span className="gist" title={file.path}>
          {file.path ?? file.contentType}
        </span>
        <CopyButton label={`Copy ${file.name}`} text={() => content} />
        <IconButton name="save" label={`Download ${file.name}`} onClick={() => download(file.name, content)} />
      </div>
      {isMarkdown ? <Markdown text={content} /> : <Text text={content} />}
    </>
  );
}
