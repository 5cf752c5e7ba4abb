import type { CandidateType } from './scan/candidate.js';

/** What a report calls each kind of finding, and the usual first step. */
const KINDS: Record<CandidateType, { readonly title: string; readonly advice: string }> = {
  sql_injection: {
    title: 'SQL injection',
    advice: 'Check that the endpoint uses parameterized queries, and look in the database log for the same moment.',
  },
  xss: {
    title: 'Cross-site scripting (XSS)',
    advice: 'Check that the page escapes this input, and that it was not stored.',
  },
  command_injection: {
    title: 'Command injection',
    advice: 'Check whether the input reaches a shell or a lookup, and look on the host for new processes and files.',
  },
  path_traversal: {
    title: 'Path traversal',
    advice: 'Check what the response held, rotate any secret in that file, and confine paths to their folder.',
  },
  probe: {
    title: 'Probe for secret files',
    advice: 'Make sure that these paths serve nothing, and rotate any secret that was served.',
  },
  brute_force: {
    title: 'Brute force',
    advice: 'Block or rate-limit the sources, and prefer keys or a second factor to passwords.',
  },
  login_after_failures: {
    title: 'Login after repeated failures',
    advice: "Ask the account's owner. If it wasn't them, end its sessions, change its password and review what it did.",
  },
  security_warning: {
    title: 'Security warning',
    advice: 'See whether the same addresses or users appear in other findings.',
  },
  fatal: { title: 'Fatal error', advice: 'Read the lines just before it, and confirm that the service came back.' },
  error_burst: {
    title: 'Error burst',
    advice: 'Find what changed when it began: a deployment, a dependency or the load.',
  },
  error: { title: 'Error', advice: 'Fix those that affect users, and lower the level of those that are expected.' },
  repeated_warning: { title: 'Repeated warning', advice: 'Remove the cause before it hides something that matters.' },
};

/** A model may name a kind of its own. */
export function kindOf(type: string): { readonly title: string; readonly advice?: string } {
  if (Object.hasOwn(KINDS, type)) return KINDS[type as CandidateType];
  return { title: type.charAt(0).toUpperCase() + type.slice(1).replaceAll('_', ' ') };
}
