import js from "@eslint/js";
import globals from "globals";

// What would let a traced program's text become markup.
const markupSinks = ["innerHTML", "outerHTML", "insertAdjacentHTML", "write"];

export default [
    js.configs.recommended,
    { rules: { eqeqeq: "error", "no-eval": "error", "no-var": "error", "prefer-const": "error" } },
    {
        files: ["reader/**"],
        languageOptions: { globals: { ...globals.browser, Dygraph: "readonly" } },
        rules: {
            "no-restricted-properties": ["error", ...markupSinks.map((property) => ({ property }))],
        },
    },
    { files: ["tests/**"], languageOptions: { sourceType: "commonjs", globals: globals.node } },
];
