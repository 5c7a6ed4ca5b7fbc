import { useStore } from "../lib/store";
import { stats } from "./resource";

/** Also while brokerd is down. */
export const useInCluster = (): boolean => useStore(stats)?.cluster !== undefined;
