// Markdown from a model or a log. HTML in it is shown as text, and nothing in it is fetched.
import DOMPurify from 'dompurify';
import { Marked } from 'marked';
import { memo, type ReactNode } from 'react';
import { Text } from './text.js';

/** Past this, a parse for every delta would stall the page. */
const MAX_MARKDOWN_CHARS = 100_000;

/** The search for the end of emphasis is quadratic in stray `*` and `_`. Past this many characters, they stay as text. */
const MAX_EMPHASIS_SEARCH = 2_000_000;

let searched = 0;

const marked = new Marked({
  tokenizer: {
    // With no tokens for HTML, it is text like any other.
    html: () => undefined,
    tag: () => undefined,
    emStrong(rest) {
      if (/^[*_]/.test(rest)) searched += rest.length;
      // `false` leaves it to the usual tokenizer.
      return searched > MAX_EMPHASIS_SEARCH ? undefined : false;
    },
  },
  walkTokens(token) {
    if (token.type === 'image') Object.assign(token, { type: 'codespan', text: token.raw });
  },
  renderer: { checkbox: ({ checked }) => (checked ? '☑ ' : '☐ ') },
});

const ALLOWED = {
  ALLOWED_TAGS:
    'a blockquote br code del em h1 h2 h3 h4 h5 h6 hr li ol p pre strong table tbody td th thead tr ul'.split(' '),
  ALLOWED_ATTR: ['href', 'align', 'start'],
  ADD_URI_SAFE_ATTR: ['align', 'start'],
  ALLOWED_URI_REGEXP: /^https?:\/\//i,
  RETURN_DOM_FRAGMENT: true as const,
};

function fragmentOf(text: string): DocumentFragment | string {
  searched = 0;
  try {
    const fragment = DOMPurify.sanitize(marked.parse(text, { async: false }), ALLOWED) as DocumentFragment;
    for (const link of fragment.querySelectorAll('a'))
      Object.assign(link, { target: '_blank', rel: 'noopener noreferrer', title: link.href });
    return fragment;
  } catch {
    // Quotes or lists nested thousands deep overflow the parser's stack.
    return text;
  }
}

export const Markdown = memo(function Markdown({ text }: { text: string }): ReactNode {
  if (text.length > MAX_MARKDOWN_CHARS) return <Text text={text} />;
  return <div className="markdown" ref={(element) => element?.replaceChildren(fragmentOf(text))} />;
});
