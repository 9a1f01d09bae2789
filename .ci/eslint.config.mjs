// .ci/lint installs ESLint outside the project, and names the place in NODE_PATH, which only require looks in.
import { createRequire } from "node:module";

const require = createRequire(import.meta.url);
const globals = require("globals");

export default [
  require("@eslint/js").configs.recommended,
  { files: ["internal/**/*.js"], languageOptions: { sourceType: "script", globals: globals.browser } },
  { files: ["examples/**/*.js"], languageOptions: { globals: globals.node } },
];
