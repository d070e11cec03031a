import { parseValue, stringifyValue } from "tidewire";
import { expect, test } from "vitest";

test("a value comes back whole from text that cannot end a script element", () => {
  const value = { at: new Date(1), big: 2n ** 62n, bytes: new Uint8Array([255]), $date: "</script><!--" };
  const text = stringifyValue(value);
  expect(text).not.toContain("<");
  expect(parseValue(text)).toEqual(value);
});
