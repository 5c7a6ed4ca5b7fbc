// Every *.test.js in one process and one browser, which saves starting both for each file.

import { readdirSync } from "node:fs";
import { availableParallelism } from "node:os";
import { runTogether } from "./support/dashboard.js";

/** The tours of all views take longest, and should not be left to run alone at the end. */
const FIRST = ["views.test.js", "roles.test.js"];

const found = readdirSync(new URL(".", import.meta.url)).filter((name) =>
  name.endsWith(".test.js"),
);
const files = [...new Set([...FIRST, ...found])].map((name) => new URL(name, import.meta.url));
// A scenario waits for half of its time. Beyond a few, this process is what they would wait for.
await runTogether(files, Math.min(2 * availableParallelism(), 6));
