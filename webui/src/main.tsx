import { startTheme } from "./lib/theme";

startTheme();
