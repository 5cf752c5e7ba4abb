import { marked } from 'marked';

/** Whatever in some Markdown would do more than show text, in a page or a terminal. */
export function liveParts(markdown) {
  const live = [...markdown].filter((character) => '\x1b\x9b\u202e\r'.includes(character));
  marked.walkTokens(marked.lexer(markdown), (token) => {
    if (['link', 'image', 'html', 'def'].includes(token.type)) live.push(token.raw);
  });
  return live;
}
