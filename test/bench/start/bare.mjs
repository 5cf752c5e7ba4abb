import OpenAI from 'openai';
import { input } from '../work.mjs';

const [model, baseURL] = process.argv.slice(2);
const messages = [{ role: 'user', content: input }];
await new OpenAI({ baseURL, apiKey: 'none' }).chat.completions.create({ model, messages, stream: true });
