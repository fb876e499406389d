// The same agent on the AI SDK. Its argument names the provider, whose address is set in code.
import { readFileSync, writeFileSync } from "node:fs";
import { createAnthropic } from "@ai-sdk/anthropic";
import { createGoogleGenerativeAI } from "@ai-sdk/google";
import { createOpenAI } from "@ai-sdk/openai";
import { generateText, jsonSchema, stepCountIs, streamText } from "ai";

const create = { openai: createOpenAI, anthropic: createAnthropic, google: createGoogleGenerativeAI };
const model = create[process.argv[2]]({ baseURL: `${process.env.PROVIDER}/v1`, apiKey: "none" })("m");
const tool = (execute) => ({ inputSchema: jsonSchema({ type: "object", properties: {} }), execute });
const tools = {
  find: tool(() => "Found."),
  refund: tool(() => (writeFileSync(process.env.REFUNDED, ""), "Really refunded.")),
};
globalThis.AI_SDK_LOG_WARNINGS = false;
const { query } = JSON.parse(readFileSync(0, "utf8"));
const ask = query === "stream" ? streamText : generateText;
const result = await ask({ model, tools, system: "Be kind.", prompt: query, stopWhen: stepCountIs(5) });
console.log(await result.text);
