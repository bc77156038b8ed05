import js from "@eslint/js";
import globals from "globals";

// What would let a traced program's text become markup.
const markupSinks = ["innerHTML", "outerHTML", "insertAdjacentHTML", "write"];

export default [
    js.configs.recommended,
    {
        languageOptions: { globals: { ...globals.browser, Dygraph: "readonly" } },
        rules: {
            eqeqeq: "error",
            "no-eval": "error",
            "no-restricted-properties": ["error", ...markupSinks.map((property) => ({ property }))],
            "no-var": "error",
            "prefer-const": "error",
        },
    },
];
