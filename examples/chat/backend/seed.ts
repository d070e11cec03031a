import * as z from "zod";
import { mutation, query } from "./schema.ts";

const MESSAGES_PER_JOB = 500;
const MESSAGE_INTERVAL_MS = 60_000;
const AUTHORS = ["ines", "kofi", "mei", "omar", "priya", "tomas", "wren"];
const OPENINGS = ["Shipped", "Reviewed", "Still testing", "Rolled back", "Sketched", "Who owns", "Fixed"];
const SUBJECTS = ["the tide tables", "the harbour map", "billing", "sign-up", "the buoy feed", "dark mode"];

const pick = (words: string[], n: number) => words[Math.floor(Math.abs(Math.sin(n)) * 1e6) % words.length]!;

export const progress = query({ auth: "required", handler: (ctx) => ctx.table("seeds").get("archive") });

export const start = mutation({
  args: z.object({ total: z.int().min(1).max(1_000_000) }),
  auth: "required",
  async handler(ctx, { total }) {
    await ctx.table("channels").insert({ id: "archive", name: "archive", isPrivate: false });
    await ctx.table("seeds").insert({ id: "archive", done: 0, total });
    ctx.scheduler.runAfter(0, step);
  },
});

// Each job writes one batch and schedules the next in the same commit, so a restart loses no place.
export const step = mutation({
  internal: true,
  async handler(ctx) {
    const { done, total, _createdAt: startedAt } = (await ctx.table("seeds").get("archive"))!;
    const last = Math.min(total, done + MESSAGES_PER_JOB);
    for (let n = done + 1; n <= last; n++) {
      await ctx.table("messages").insert({
        channelId: "archive",
        author: pick(AUTHORS, n),
        text: `${pick(OPENINGS, 2 * n)} ${pick(SUBJECTS, 3 * n)}, ticket ${n}`,
        sentAt: new Date(startedAt.getTime() - (total - n) * MESSAGE_INTERVAL_MS),
      });
    }
    await ctx.table("seeds").update("archive", { done: last });
    if (last < total) ctx.scheduler.runAfter(0, step);
  },
});
