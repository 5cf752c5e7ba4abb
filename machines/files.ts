/** A picture or a document in a run's history. Its bytes are found by their hash when a request is made. */
export type FileRef = {
  readonly name: string;
  readonly mediaType: string;
  readonly sha256: string;
  /** Set for an attachment, whose bytes stay where they came from. */
  readonly attachment?: { readonly path?: string };
  /** The bytes themselves, only in a run that has no store to keep them. */
  readonly base64?: string;
  /** Says why no model is shown the file. Such a file has no hash either. */
  readonly withheld?: string;
};

/**
 * The reason for withholding a file or reasoning that a server has refused. A thread remembers these for its later
 * runs.
 */
export const REFUSED = 'the server refused it';
