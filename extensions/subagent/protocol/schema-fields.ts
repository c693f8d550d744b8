// Short forms for the fields of the schemas that tools declare.

import { Type } from "typebox";

export const optionalText = (description?: string) => Type.Optional(Type.String({ description }));
export const optionalTexts = (description?: string) =>
  Type.Optional(Type.Array(Type.String(), { description }));
export const optionalFlag = (description?: string) => Type.Optional(Type.Boolean({ description }));
export const optionalNumber = (description?: string) => Type.Optional(Type.Number({ description }));
export const stringEnum = <Value extends string>(values: readonly Value[], description?: string) =>
  Type.Unsafe<Value>({ type: "string", enum: [...values], description });
