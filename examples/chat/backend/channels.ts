import { AppError } from "tidewire";
import * as z from "zod";
import { canSee, memberId, requireChannel } from "./access.ts";
import { channelId, mutation, name, query } from "./schema.ts";

export const list = query({
  auth: "required",
  async handler(ctx) {
    const visible = [];
    for await (const channel of ctx.table("channels").query().withIndex("by_name"))
      if (await canSee(ctx, channel.id)) visible.push(channel);
    return visible;
  },
});

export const members = query({
  args: z.object({ channelId }),
  auth: "required",
  async handler(ctx, { channelId }) {
    await requireChannel(ctx, channelId);
    return ctx.table("members").query().withIndex("by_channel", [channelId]);
  },
});

export const createGeneral = mutation({
  internal: true,
  handler: (ctx) => ctx.table("channels").upsert("general", { name: "general", isPrivate: false }),
});

export const create = mutation({
  args: z.object({ name, isPrivate: z.boolean() }),
  auth: "required",
  async handler(ctx, channel) {
    if (await ctx.table("channels").query().withIndex("by_name", [channel.name]).first())
      throw new AppError("name_taken", `The name #${channel.name} is taken. Choose another.`);
    const user = ctx.principal.id;
    const channelId = await ctx.table("channels").insert({ ...channel, owner: user });
    if (channel.isPrivate)
      await ctx.table("members").upsert(memberId(ctx, channelId, user), { channelId, user });
    return channelId;
  },
});

export const setMember = mutation({
  args: z.object({ channelId, user: name, isMember: z.boolean() }),
  auth: "required",
  async handler(ctx, { channelId, user, isMember }) {
    const channel = await ctx.table("channels").get(channelId);
    if (channel?.owner !== ctx.principal.id || user === channel.owner)
      throw new AppError("forbidden", "Only a channel's owner adds and removes its other members.");
    const id = memberId(ctx, channelId, user);
    if (isMember) await ctx.table("members").upsert(id, { channelId, user });
    else await ctx.table("members").delete(id);
  },
});
