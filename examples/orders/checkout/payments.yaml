openapi: 3.1.0
info: { title: Payments, version: "1" }
servers:
  - url: https://api.payments.test
paths:
  /charges:
    post:
      responses:
        "201":
          description: The card was charged.
          content:
            application/json:
              schema: { $ref: "#/components/schemas/Charge" }
        "402":
          description: The card was declined.
components:
  schemas:
    Charge:
      type: object
      required: [id]
      properties:
        id: { type: string, examples: [ch_1] }
        created: { type: string, format: date-time }
