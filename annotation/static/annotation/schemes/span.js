import { SpanEditor } from "../spans/editor.js";

export default (question, context) => new SpanEditor(question, context);
