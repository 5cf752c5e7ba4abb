// Tools that the provider runs during a reply, such as web search.
import type { ToolSpec } from '../../define/model.js';
import { Failure } from '../provider/failure.js';
import type { LanguageModel } from './language-model.js';
import type { ProviderTool } from './tools/tool.js';

export type ProviderTools = Readonly<Record<string, ProviderTool>>;

/** Before Gemini 3, a request that has Google's own tools can have neither functions nor a schema. */
export function needsTextProtocol({ modelId }: LanguageModel, tools: ProviderTools = {}): boolean {
  return Object.keys(tools).length > 0 && /gemini-[12]\b/.test(modelId);
}

/** Gives what is wrong with the tools, if anything. */
export function findToolProblem(tools: ProviderTools = {}): string | undefined {
  if (Object(tools) !== tools || Array.isArray(tools) || typeof tools.type === 'string')
    return '"tools" takes tools by name, as in { search: anthropic.tools.webSearch_20250305() }.';
  for (const [name, tool] of Object.entries(tools)) {
    if (typeof tool === 'function') return `the tool "${name}" is a function. Pass what it returns.`;
    if (tool?.type !== 'provider')
      return `the tool "${name}" is not a provider's own. Give it to the loop, as actions: aiSdkTools({ ${name} }).`;
    if (tool.execute || tool.isProviderExecuted === false)
      return `the provider doesn't run the tool "${name}". Write it with tool(), and give it to aiSdkTools.`;
  }
  return undefined;
}

/** Gives the tools as a call lists them. Throws if a call of one could be taken for a call of an action. */
export function listProviderTools(tools: ProviderTools, actions: readonly ToolSpec[] = []): object[] {
  return Object.entries(tools).map(([name, { id = '', args }]) => {
    // Anthropic calls `anthropic.web_search_20250305` "web_search", whatever its key is.
    const names = [name, ...(id.startsWith('anthropic.') ? [id.replace(/^\w+\.|_\d{8}$/g, '')] : [])];
    const twin = actions.find((action) => names.includes(action.name));
    if (twin)
      throw new Failure(`The action "${twin.name}" has the name of a tool that the provider runs. Rename the action.`, {
        kind: 'fatal',
      });
    return { type: 'provider', name, id, args };
  });
}
