import DOMPurify from 'dompurify';
import { marked } from 'marked';
import { type ReactElement, useMemo } from 'react';

/** A report quotes the log, so it gets text and its formatting: no links, images or attributes. */
const TEXT_ONLY = {
  ALLOWED_TAGS: 'h1 h2 h3 p ul ol li blockquote pre code strong em table thead tbody tr th td'.split(' '),
  ALLOWED_ATTR: [],
};

export function Report({ markdown }: { markdown: string }): ReactElement {
  const html = useMemo(() => DOMPurify.sanitize(marked.parse(markdown, { async: false }), TEXT_ONLY), [markdown]);
  return <article dangerouslySetInnerHTML={{ __html: html }} />;
}
