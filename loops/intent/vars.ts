export type IntentVars = {
  /** What the user wants, in a sentence. */
  analysis: string;
  /** The loop that should take the whole task. */
  loop: string | null;
  /** The tools, skills and loops that may help, the best first. */
  capabilities: string[];
  /** Given by the parent: the names of the options that the user set, which hint at the task. */
  settings: string[];
};

export type Route = Omit<IntentVars, 'settings'>;
