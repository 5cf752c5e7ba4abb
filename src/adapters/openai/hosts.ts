import type { Protocol } from '../../define/model.js';

interface Host {
  readonly address: RegExp;
  /** Its name in OpenTelemetry's conventions. */
  readonly provider: string;
  /** Set where native tool calls are known to work. */
  readonly protocol?: Protocol;
}

const hosts: readonly Host[] = [
  { address: /(^|\.)api\.openai\.com$/, provider: 'openai', protocol: 'tools' },
  { address: /\.(openai|cognitiveservices|services\.ai)\.azure\.com$/, provider: 'azure.ai.openai', protocol: 'tools' },
  { address: /(^|\.)openrouter\.ai$/, provider: 'openrouter', protocol: 'tools' },
  { address: /^api\.deepseek\.com$/, provider: 'deepseek', protocol: 'tools' },
  { address: /^api\.anthropic\.com$/, provider: 'anthropic' },
  { address: /^bedrock-.*\.(amazonaws\.com|api\.aws)$/, provider: 'aws.bedrock' },
  { address: /^generativelanguage\.googleapis\.com$/, provider: 'gcp.gemini' },
  { address: /aiplatform\.googleapis\.com$/, provider: 'gcp.vertex_ai' },
  { address: /^api\.mistral\.ai$/, provider: 'mistral_ai' },
  { address: /^api\.groq\.com$/, provider: 'groq' },
  { address: /^api\.x\.ai$/, provider: 'x_ai' },
];

/** Finds the hosted service at a host name. */
export function findHost(address: string): Host | undefined {
  return hosts.find((host) => host.address.test(address));
}
