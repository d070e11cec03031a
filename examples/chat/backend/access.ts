import { AppError, type ReadContext } from "tidewire";
import * as z from "zod";
import { query, type schema } from "./schema.ts";

type Context = ReadContext<typeof schema>;

export function memberId(ctx: Context, channelId: string, user: string) {
  return ctx.table("members").documentId(`${channelId}/${user}`);
}

/** The one rule of access. A query that asks it runs again when the answer changes. */
export async function canSee(ctx: Context, channelId: string) {
  const channel = await ctx.table("channels").get(channelId);
  if (!channel?.isPrivate) return channel !== null;
  return (await ctx.table("members").get(memberId(ctx, channelId, ctx.principal!.id))) !== null;
}

export async function requireChannel(ctx: Context, channelId: string) {
  if (!(await canSee(ctx, channelId))) throw new AppError("forbidden", "You are not in this channel.");
}

const rule = { internal: true, auth: "required" } as const;

export const canType = query({
  ...rule,
  args: z.object({ room: z.string() }),
  handler: (ctx, { room }) => canSee(ctx, room),
});

export const canUpload = query({
  ...rule,
  args: z.object({ type: z.string(), size: z.number() }),
  handler: () => true,
});

export const canReadImage = query({
  ...rule,
  args: z.object({ id: z.string() }),
  async handler(ctx, { id }) {
    const message = await ctx.table("messages").query().withIndex("by_image", [id]).first();
    return message !== null && canSee(ctx, message.channelId);
  },
});
