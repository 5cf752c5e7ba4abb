// The page is one HTML document, whether it is served or saved with a run inside.
import type { StoredRun } from '../src/store/store.js';

/** What the page knows when it starts. */
export type Boot = {
  /** The SHA-256 of the script and the style sheet, in base64. Nothing else may run or style. */
  readonly hashes: { readonly script: string; readonly style: string };
  readonly can: { readonly fork: boolean; readonly respond: boolean; readonly resume: boolean };
  /** A saved page has its run, and no server. */
  readonly run?: StoredRun;
};

const ICON = encodeURIComponent(
  '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 24 24"><rect x="3" y="5" width="18" height="14" rx="7" fill="none" stroke="#6366f1" stroke-width="2.5"/><circle cx="15" cy="5.5" r="4" fill="#6366f1"/></svg>',
);

export function policyOf({ hashes, run }: Boot): string {
  return [
    "default-src 'none'",
    `script-src 'sha256-${hashes.script}'`,
    `style-src 'sha256-${hashes.style}'`,
    'img-src data:',
    `connect-src ${run ? "'none'" : "'self'"}`,
    "base-uri 'none'",
    "form-action 'none'",
  ].join('; ');
}

export function documentOf(boot: Boot, script: string, style: string): string {
  return `<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="${policyOf(boot)}">
<meta name="referrer" content="no-referrer">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>loopchart</title>
<link rel="icon" href="data:image/svg+xml,${ICON}">
<style id="style">${style}</style>
</head>
<body>
<div id="app"><noscript>The visualizer needs JavaScript.</noscript></div>
<script id="boot" type="application/json">${JSON.stringify(boot).replaceAll('<', '\\u003c')}</script>
<script id="script">${script}</script>
</body>
</html>
`;
}
