import type { FileRef } from './files.js';
import { isJsonObject, type Json, type JsonObject } from './json.js';

/**
 * How a model says which action it chose. A loop is written once, and runs under all three.
 *
 * - `text`: as JSON in its reply, with long text in tagged blocks. This works with any server.
 * - `tools`: as native tool calls. This costs the fewest tokens, with models that are trained for it.
 * - `schema`: as JSON that the server holds to a schema. This suits small local models.
 */
export type Protocol = 'text' | 'tools' | 'schema';

/** A native tool call that a model has made. */
export type ToolCall = {
  /** Ties the call to the `tool` message that has its result. */
  readonly id: string;
  /** The name of the action. */
  readonly name: string;
  /** The params as JSON text. In a request, this is always valid JSON. */
  readonly arguments: string;
};

export type Message<File = FileRef> =
  | { readonly role: 'system'; readonly content: string; readonly files?: undefined }
  | {
      readonly role: 'user';
      readonly content: string;
      readonly files?: readonly File[];
      /**
       * Set on a message that the engine adds after tool results, such as advice or a steer. It starts no new exchange.
       */
      readonly aside?: true;
      /**
       * How many characters at the end of this message were for an earlier request alone, and have stayed in the
       * prompt.
       */
      readonly tailChars?: number;
      /**
       * How many actions of other runs the model has been told of by the end of this message. Only a stored prompt has
       * this.
       */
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

/**
 * Returns the hash of all that preceded the signed reasoning in an echo, or undefined if the echo has no signed
 * reasoning.
 */
export function signedAfter(echo: Json | undefined): string | undefined {
  return isJsonObject(echo) && typeof echo.signedAfter === 'string' ? echo.signedAfter : undefined;
}

/** An action as a model is offered it under the `tools` protocol. */
export type ToolSpec = {
  /** The name by which the model calls the action. */
  readonly name: string;
  /** Tells the model what the action does. */
  readonly description: string;
  /** The JSON Schema of the action's params. */
  readonly parameters: JsonObject;
};

/**
 * The number of characters in each part of a prompt. `tail` is the text for this turn alone, which ends the last
 * message.
 */
export type Sections = {
  readonly system: number;
  readonly tools: number;
  readonly input: number;
  readonly history: number;
  readonly tail: number;
};

/**
 * Notes what a tail contains, so that later tails needn't repeat it while it stays in the prompt. `reactive` is a hash
 * of the rendered `reactive`, and `memoryChars` is the length of the memories at the tail's start.
 */
export type TailFacts = { readonly reactive?: string; readonly memoryChars?: number };

/** A param that the model writes as a block of text under this tag. */
type Block = { readonly action: string; readonly tag: string; readonly param: string };

/** The parts of a loop's definition that decide how its history is written as messages. */
export type Wording = {
  readonly loop: string;
  /** Set if other text may follow a query in its message, so that the query always needs its markers. */
  readonly marksQuery?: true;
  readonly offersLists?: true;
  readonly blocks?: readonly Block[];
  /** The blocks of the actions that the model is offered from the start. */
  readonly standingBlocks?: readonly Block[];
};

/** Exactly what a turn sends, except for the bytes of files and the earlier conversation, which the thread holds. */
export type Prompt = {
  readonly model: string;
  readonly protocol: Protocol;
  readonly messages: readonly Message[];
  readonly tools?: readonly ToolSpec[];
  readonly schema?: JsonObject;
  readonly sections: Sections;
  readonly tail?: TailFacts;
  /**
   * Describes the earlier messages that go after the system message: how many there are, the tokens that they were
   * fitted into, and their wording.
   */
  readonly earlier?: { readonly messages: number; readonly room: number; readonly wording?: Wording };
  /** The size of the prompt, estimated from its text alone. */
  readonly tokens: number;
};

/** A model's reply, exactly as it came. */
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
  /** The calls in the reply. The list is empty if the reply couldn't be read. */
  readonly calls: readonly ParsedCall[];
  readonly thought: string;
  readonly echo?: Json;
  /** Set if the request ended by listing other runs' actions. It counts how many the model has then been told of. */
  readonly deeds?: number;
  /** What to tell the model about a part of its reply that was ignored. */
  readonly notice?: string;
  /** Set if the model began to write its answer before its reasoning. */
  readonly reasonsLate?: true;
  /** The streams that showed this reply, which have to be discarded if it is rejected. */
  readonly streams: readonly { readonly streamId: string; readonly nodeId: string }[];
};
