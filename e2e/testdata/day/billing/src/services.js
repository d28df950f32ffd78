import "dotenv/config";
import { PutObjectCommand, S3Client } from "@aws-sdk/client-s3";
import OpenAI from "openai";
import Stripe from "stripe";

const openai = new OpenAI({ maxRetries: 0 });
const s3 = new S3Client({ maxAttempts: 1 });
const stripe = new Stripe(process.env.STRIPE_SECRET_KEY, { maxNetworkRetries: 0 });

export const charge = async (amount) => (await stripe.paymentIntents.create({ amount, currency: "eur" })).status;

export const archive = (Key, Body) => s3.send(new PutObjectCommand({ Bucket: process.env.S3_BUCKET, Key, Body }));

export async function reminder(name) {
  const messages = [{ role: "user", content: `Remind ${name} to pay.` }];
  return (await openai.chat.completions.create({ model: "gpt-4o-mini", messages })).choices[0].message.content;
}
