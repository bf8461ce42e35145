migration "missing-id" {
  revision = 1
  summary  = "An object has lost its id"
  effect   = "advice"
  phase    = "values-fallback"
  symptom  = "The plan creates something that exists"

  why = <<-EOT
    Without the id, the provider cannot find the real object. Terraform takes it for deleted, gives no error, and plans
    to create a second one.
  EOT

  caution = "Only you, or an older copy of the state, can tell the id."
  proven  = "With Terraform 1.15.5 and random 3.1.0, the plan creates such an object again."

  next = <<-EOT
    Do not apply this plan. Import the real object again with `tfstate-fix reimport ADDRESS ID`, or give the entry its
    id with `tfstate-fix set ADDRESS id ID --create`.
  EOT

  needs "schema" {}

  match {
    types = ["*"]
    when = (
      known(schema) && schema.has_id && (is_failing || (known(plan) && plan.actions == ["create"]))
      && contains([null, ""], try(self.id, null))
    )
  }

  confirm {
    because = is_failing ? "the entry has no id, and the plan fails here" : "the entry has no id, and the plan creates the object again"
  }

  test "the plan creates it again" {
    verdict = "confirmed"
    schema  = { block = { attributes = { id = { type = "string" } } } }
    plan    = { actions = ["create"], before = null, after = {} }
    before  = { id = null }
  }

  test "some types work without one" {
    schema = { block = { attributes = { id = { type = "string" } } } }
    plan   = { actions = ["no-op"], after = {} }
    before = { id = null }
  }
}
