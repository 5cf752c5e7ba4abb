// The pictures and documents that a turn put before the model.
import type { ReactNode } from 'react';
import type { FileRef } from '../../../machines/files.js';
import { boot } from '../boot.js';
import { contextAfter, type Turn } from '../replay/replay.js';
import { useQuery } from '../server.js';

/** Not SVG, which is a document. */
const DRAWN = /^image\/(png|jpeg|gif|webp)$/;

/** Its calls' results. The attachments come before the first turn, and are shown with it. */
export function Pictures({ id, turn }: { id: string; turn: Turn }): ReactNode {
  const isShown = (iteration: number): boolean => iteration === turn.number || (iteration === 0 && turn.number === 1);
  const files = contextAfter(turn)
    .history.filter(({ iteration }) => isShown(iteration))
    .flatMap(({ notes }) => notes.flatMap((note) => (note.kind === 'file' ? note.file : [])));
  if (files.length === 0) return null;
  return (
    <section>
      <h3>Pictures and documents</h3>
      <div className="pictures">
        {files.map((file, index) => (
          <Picture key={`${index} ${file.sha256}`} id={id} file={file} />
        ))}
      </div>
    </section>
  );
}

function Picture({ id, file }: { id: string; file: FileRef }): ReactNode {
  const { name, mediaType, sha256, withheld } = file;
  const isDrawn = !withheld && DRAWN.test(mediaType);
  const isAsked = isDrawn && !file.base64 && !boot.run;
  const { value, error } = useQuery('file', isAsked ? `${id} ${sha256}` : undefined);
  const base64 = file.base64 ?? value;
  const isMissing = isDrawn && !base64 && (!isAsked || value === null || error !== undefined);
  return (
    <figure>
      {isDrawn && base64 && <img alt={name} src={`data:${mediaType};base64,${base64}`} />}
      <figcaption className="faint">
        {name},{' '}
        {withheld ? `not shown to the model: ${withheld}` : isMissing ? 'whose bytes are not at hand' : mediaType}
      </figcaption>
    </figure>
  );
}
