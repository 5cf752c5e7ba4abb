// `--provider NAME` means the package @ai-sdk/NAME, installed in the project or beside loopchart. The default,
// `openai-compatible`, needs no package. A model's name never picks the provider.
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import type { LanguageModel } from 'loopchart/ai-sdk';
import { UsageError } from '../exit.js';

type Provider = { languageModel(name: string): LanguageModel };
type Create = (settings: { baseURL?: string; fetch?: () => never }) => Provider;

/** Gives a function from a model's name to the model. */
export async function loadProvider(name: string, baseURL: string | undefined): Promise<Provider['languageModel']> {
  const packageName = `@ai-sdk/${name === 'bedrock' ? 'amazon-bedrock' : name}`;
  const exported: Record<string, unknown> = await import(locate(packageName));
  const factories = Object.keys(exported).filter((key) => /^create[A-Z]/.test(key));
  const factory = factories.find((key) => key.toLowerCase() === `create${name.replaceAll('-', '')}`) ?? factories[0];
  if (!factory) throw new UsageError(`${packageName} is not a provider of models.`);
  const create = exported[factory] as Create;
  await checkSettings(create, baseURL);
  const provider = create({ baseURL });
  return (model) => provider.languageModel(model);
}

function locate(packageName: string): string {
  for (const from of [join(process.cwd(), 'index.js'), import.meta.url]) {
    try {
      return pathToFileURL(createRequire(from).resolve(packageName)).href;
    } catch {
      // It may be in the other place.
    }
  }
  throw new UsageError(`That provider needs the package ${packageName}. Run: npm install ${packageName}`);
}

/**
 * A provider looks for its key only when it is asked something, and that failure would end a stored run for good.
 * So it is asked once with no way to send.
 */
async function checkSettings(create: Create, baseURL: string | undefined): Promise<void> {
  const unsent = new Error('Not sent.');
  const fetch = (): never => {
    throw unsent;
  };
  try {
    const prompt = [{ role: 'user', content: [{ type: 'text', text: '?' }] }];
    await create({ baseURL, fetch })
      .languageModel('any')
      .doStream({ prompt } as never);
  } catch (thrown) {
    const { name, message } = Object(thrown) as Error;
    if (/^AI_Load/.test(name) || /credentials/i.test(message)) {
      throw new UsageError(message.replace(/Pass it using the '\w+' parameter or/, 'Set').replace(/\s+/g, ' '));
    }
  }
}
