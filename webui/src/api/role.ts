// What the person who is logged in may do. The server decides; this only spares them the refusal.

import { useStore } from "../lib/store";
import { session } from "./client";
import type { Role } from "./types";

/** Each may do all that those before it may. */
export const ROLES: readonly Role[] = ["viewer", "operator", "admin"];

/** While a login has lapsed the view stays as it was, so the last role holds. */
let lastRole: Role = "viewer";
session.subscribe((state) => {
  lastRole = state?.role || lastRole;
});

export function useRole(): Role {
  return useStore(session)?.role || lastRole;
}

export const may = (role: Role, needs: Role = "viewer"): boolean =>
  ROLES.indexOf(role) >= ROLES.indexOf(needs);

export const useMay = (needs?: Role): boolean => may(useRole(), needs);
