/** The vars of `intent`, which say what it chose for a request. */
export type IntentVars = {
  /** What the user wants, in a sentence. */
  analysis: string;
  /** The name of the loop that should take the whole task, or null if none fits. */
  loop: string | null;
  /** The names of the tools, skills and loops that may help, the best first. */
  capabilities: string[];
  /** The names of the options that the user set. The parent passes them in, since they hint at the task. */
  settings: string[];
};

export type Route = Omit<IntentVars, 'settings'>;
