// Checks a document with the official AsyncAPI parser, and prints the operations that it read.
import { readFileSync } from "node:fs";
import { DiagnosticSeverity, Parser } from "@asyncapi/parser";

const { document, diagnostics } = await new Parser().parse(readFileSync(process.argv[2], "utf8"));
const faults = diagnostics.filter(({ severity }) => severity <= DiagnosticSeverity.Warning);
for (const { path, message } of faults) console.error(`${path.join("/")}: ${message}`);
if (!document || faults.length) process.exit(1);
for (const operation of document.operations()) console.log(operation.id());
