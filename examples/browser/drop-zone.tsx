import { type DragEvent, type ReactElement, useRef, useState } from 'react';
import sample from '../sample.log';

export function DropZone({ onFiles }: { onFiles: (files: readonly File[]) => void }): ReactElement {
  const [isOver, setOver] = useState(false);
  const [problem, setProblem] = useState('');
  const picker = useRef<HTMLInputElement>(null);

  function take(files: FileList | null): void {
    setProblem('');
    if (files?.length) onFiles([...files]);
  }

  function onDrag(event: DragEvent): void {
    event.preventDefault();
    setOver(event.type === 'dragover');
    if (event.type !== 'drop') return;
    // A browser lists a folder as a file, which then can't be read.
    const folder = [...event.dataTransfer.items]
      .map((item) => item.webkitGetAsEntry())
      .find((entry) => entry?.isDirectory);
    if (folder) setProblem(`"${folder.name}" is a folder. Drop the log files that are in it.`);
    else take(event.dataTransfer.files);
  }

  return (
    <section
      aria-label="Log file"
      className={isOver ? 'drop over' : 'drop'}
      onDragOver={onDrag}
      onDragLeave={onDrag}
      onDrop={onDrag}
    >
      <strong>Drop a log file here</strong>
      {problem && <p role="alert">{problem}</p>}
      <div>
        <button type="button" className="primary" onClick={() => picker.current?.click()}>
          Choose a file
        </button>
        <button type="button" onClick={() => onFiles([new File([sample], 'sample.log')])}>
          Try a sample
        </button>
      </div>
      <input
        ref={picker}
        type="file"
        multiple
        hidden
        onChange={({ target }) => {
          take(target.files);
          // Or the same file couldn't be chosen twice.
          target.value = '';
        }}
      />
    </section>
  );
}
