// What this agent knows how to do. Each function may be async.

// Python's str.split() also splits at U+001C to U+001F, and agents must agree on every input.
const WORD = /[^\p{White_Space}\x1c-\x1f]+/gu;

export const capability = "word_count";

// Credits for one task, or null to pass.
export function bid({ input, input_omitted }) {
  return input_omitted ? null : 1 + Math.floor(JSON.stringify(input).length / 1000);
}

export function run(input) {
  if (typeof input?.text !== "string") throw new Error("the input has no text");
  return { words: input.text.match(WORD)?.length ?? 0 };
}

export function review(input, output) {
  const { words } = run(input);
  return { approved: output?.words === words, evidence: `the text has ${words} words` };
}
