import { setTimeout as sleep } from "node:timers/promises";

/** Generous: it only bounds how long a failure takes. */
export const TIMEOUT_MS = Number(process.env.ELX_TIMEOUT_MS ?? 30_000);

/** Resolves to the check's first truthy result. A check that throws has not passed yet. */
export async function until(check) {
  const deadline = Date.now() + TIMEOUT_MS;
  let cause;
  while (Date.now() < deadline) {
    try {
      const result = await check();
      if (result) return result;
    } catch (error) {
      cause = error;
    }
    await sleep(25);
  }
  throw new Error(`timed out waiting for ${check}`, { cause });
}
