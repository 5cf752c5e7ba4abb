import { type ReactNode, useState } from 'react';
import { toFailure } from '../../../src/define/json/failure.js';
import type { CaseDraft } from '../../case.js';
import { Dialog } from '../parts/dialog.js';
import { Text } from '../parts/text.js';
import { download } from '../save.js';

type Props = { draft: CaseDraft; fileName: string; close(): void };

/** A run is mostly saved as a case because it went wrong, so its own answer isn't taken for the expected one. */
export function CaseDialog({ draft: { given, answered = '' }, fileName, close }: Props): ReactNode {
  const [typed, setTyped] = useState('');
  const [error, setError] = useState<string>();
  const isJson = typeof answered !== 'string';
  const shown = isJson ? JSON.stringify(answered, null, 2) : answered;

  function save(): void {
    try {
      const expected = typed.trim() === '' ? undefined : isJson ? JSON.parse(typed) : typed;
      download(fileName, `${JSON.stringify({ ...given, expected }, null, 2)}\n`);
      close();
    } catch (thrown) {
      setError(`This loop gives an output, so write what you expected as JSON. ${toFailure(thrown).message}`);
    }
  }

  return (
    <Dialog label="Save as a case" className="narrow" isEdited={typed !== ''} submit={save} close={close}>
      <h1>Save as a case</h1>
      <div>
        <label htmlFor="case-expected">What did you expect?</label>
        <textarea id="case-expected" value={typed} onChange={({ target }) => setTyped(target.value)} />
        <p className="faint">Your scorers get it as "expected". Leave it empty if they need none.</p>
      </div>
      {shown && (
        <div className="card">
          <div className="line">
            <b>This run gave</b>
            <span className="spacer" />
            <button type="button" onClick={() => setTyped(shown)}>
              That was right
            </button>
          </div>
          <Text text={shown} limit={300} prose={!isJson} />
        </div>
      )}
      {error && (
        <p className="callout" data-tone="fault" role="alert">
          {error}
        </p>
      )}
      <footer>
        <span className="spacer" />
        <button type="button" onClick={close}>
          Close
        </button>
        <button type="submit" className="primary">
          Save the case
        </button>
      </footer>
    </Dialog>
  );
}
