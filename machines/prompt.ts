import type { FileRef } from './files.js';
import { isJsonObject, type Json, type JsonObject } from './json.js';

/** How a model's choice of action arrives: JSON in its text, native tool calls, or JSON held to a schema. */
export type Protocol = 'text' | 'tools' | 'schema';

export type ToolCall = {
  readonly id: string;
  readonly name: string;
  /** In a request, always valid JSON. */
  readonly arguments: string;
};

export type Message<File = FileRef> =
  | { readonly role: 'system'; readonly content: string; readonly files?: undefined }
  | {
      readonly role: 'user';
      readonly content: string;
      readonly files?: readonly File[];
      /** Set on what the engine adds after tool results, such as advice or steering. It starts no new exchange. */
      readonly aside?: true;
      /** How many characters at its end were the tail of an earlier request, which has stayed where it was. */
      readonly tailChars?: number;
      /** Only in a stored prompt: how many of other runs' actions have been told of by the end of that tail. */
      readonly deeds?: number;
    }
  | {
      readonly role: 'assistant';
      readonly content: string;
      readonly files?: undefined;
      readonly calls?: readonly ToolCall[];
      /** The `echo` that this same model ended the reply with. */
      readonly echo?: Json;
    }
  | { readonly role: 'tool'; readonly callId: string; readonly content: string; readonly files?: readonly File[] };

/** The hash of what preceded the signed reasoning in an echo, or `undefined` if it holds none. */
export function signedAfter(echo: Json | undefined): string | undefined {
  return isJsonObject(echo) && typeof echo.signedAfter === 'string' ? echo.signedAfter : undefined;
}

export type ToolSpec = { readonly name: string; readonly description: string; readonly parameters: JsonObject };

/** Characters in each part of a prompt. `tail` is what changes each turn; it ends the last message. */
export type Sections = {
  readonly system: number;
  readonly tools: number;
  readonly input: number;
  readonly history: number;
  readonly tail: number;
};

/** What a tail holds that needn't be sent again while it stays in the prompt: a hash of `reactive`, and the length of the memories that it begins with. */
export type TailFacts = { readonly reactive?: string; readonly memoryChars?: number };

/** A param that the model writes as a block of text under this tag. */
type Block = { readonly action: string; readonly tag: string; readonly param: string };

/** All of a loop's definition that decides how its history is written. */
export type Wording = {
  readonly loop: string;
  /** Set if a query may be followed by other text, and so always needs its markers. */
  readonly marksQuery?: true;
  readonly offersLists?: true;
  readonly blocks?: readonly Block[];
  /** Those of the actions that the model knows of from the start. */
  readonly standingBlocks?: readonly Block[];
};

/** Exactly what a turn sends, but for the earlier conversation, which the thread has, and for the bytes of files. */
export type Prompt = {
  readonly model: string;
  readonly protocol: Protocol;
  readonly messages: readonly Message[];
  readonly tools?: readonly ToolSpec[];
  readonly schema?: JsonObject;
  readonly sections: Sections;
  readonly tail?: TailFacts;
  /** The earlier messages, which follow the first: how many, the tokens that they were fitted to, and their wording. */
  readonly earlier?: { readonly messages: number; readonly room: number; readonly wording?: Wording };
  /** Estimated from the text alone. */
  readonly tokens: number;
};

/** Exactly what came back. */
export type RawReply = {
  readonly text: string;
  readonly reasoning?: string;
  readonly calls?: readonly ToolCall[];
  readonly finish?: 'stop' | 'length';
  /** The server announced a call, and sent none. */
  readonly lostCall?: true;
};

export type ParsedCall = {
  readonly id: string;
  readonly action: string;
  readonly fields: JsonObject;
};

export type ModelReply = {
  readonly raw: RawReply;
  /** Empty when the reply couldn't be read. */
  readonly calls: readonly ParsedCall[];
  readonly thought: string;
  readonly echo?: Json;
  /** Set if its request ended by telling of other runs' actions: how many have then been told of. */
  readonly deeds?: number;
  /** What the model is told of a part of its reply that was passed over. */
  readonly notice?: string;
  /** The model began its answer before it gave a reason. */
  readonly reasonsLate?: true;
  /** To discard if the reply is rejected. */
  readonly streams: readonly { readonly streamId: string; readonly nodeId: string }[];
};
