import type { ReactNode } from 'react';
import { useKeys } from '../controls/keys.js';
import { Boundary } from '../parts/boundary.js';
import type { Actor } from '../replay/replay.js';
import { countUpTo } from '../replay/up-to.js';
import type { View } from '../view.js';
import { FilesPanel } from './files.js';
import { PromptPanel } from './prompt.js';
import { StepPanel } from './step.js';
import { StoryPanel } from './story.js';
import { TurnPanel } from './turn.js';
import { VarsPanel } from './vars.js';

const TABS = ['Story', 'Turn', 'Prompt', 'Vars', 'Files', 'Raw'] as const;

export type Tab = (typeof TABS)[number];

type Props = { view: View; tab: Tab; setTab(tab: Tab): void; pinned?: Actor; fork?: () => void };

export function Panels({ view, tab, setTab, pinned, fork }: Props): ReactNode {
  useKeys(Object.fromEntries(TABS.map((name, index) => [String(index + 1), () => setTab(name)])));
  const files = countUpTo(view.replay.story.files, view.cursor);
  return (
    <>
      <div className="tabs" role="tablist">
        {TABS.map((name) => (
          <button type="button" key={name} role="tab" aria-selected={name === tab} onClick={() => setTab(name)}>
            {name}
            {name === 'Files' && files > 0 && <span className="tag">{files}</span>}
          </button>
        ))}
      </div>
      <div className="panel" role="tabpanel" aria-label={tab} key={tab}>
        <Boundary>
          {tab === 'Story' && <StoryPanel view={view} pinned={pinned} />}
          {tab === 'Turn' && <TurnPanel view={view} fork={fork} showPrompt={() => setTab('Prompt')} />}
          {tab === 'Prompt' && <PromptPanel view={view} />}
          {tab === 'Vars' && <VarsPanel view={view} />}
          {tab === 'Files' && <FilesPanel view={view} />}
          {tab === 'Raw' && <StepPanel view={view} />}
        </Boundary>
      </div>
    </>
  );
}
