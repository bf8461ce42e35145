migration "check-results" {
  revision = 1
  summary  = "An older Terraform cannot load the check results of a newer one"
  effect   = "lasting"
  phase    = "structure"
  errors   = ["unsupported checkable object kind"]

  why = <<-EOT
    A state records how each condition came out. Newer versions also record `check` blocks and the validation of
    variables, and an older one, such as Terraform 1.3.9, then refuses the whole state. The patch drops the results.
    Each plan works them out anew.
  EOT

  caution = <<-EOT
    The next apply with the newer version stores the results again. There is a finding only if a plan of `doctor` fails
    for this reason. If the older version reads this state through `terraform_remote_state`, name the migration with
    `--only`.
  EOT

  proven = "Terraform 1.3.9 cannot load a state of 1.15.5 before the patch, and plans no change after it."
  next   = "Run `terraform init` and `terraform plan`. Then have everyone use one version, or the fault comes back."

  match {
    types = ["*"]
  }

  edit {
    algorithm = "check-results"
    when      = anytrue([for kind in it.kinds : !contains(["resource", "output"], kind)])
    remove    = true
  }

  rule_out {
    when         = !fails_with("unsupported checkable object kind")
    because      = "no plan has failed to load them"
    unless_named = true
  }

  suspect {
    because = "a newer version has written the state, and the better cure may be to use that one"
  }

  test "the results go if a plan cannot load them" {
    verdict             = "suspected"
    plan_error          = "error loading state: unsupported checkable object kind \"var\""
    resources           = []
    check_results       = [{ object_kind = "resource" }, { object_kind = "var" }]
    after_check_results = []
  }

  test "a failing plan shows the fault although it is not named" {
    named         = false
    verdict       = "suspected"
    plan_error    = "unsupported checkable object kind \"check\""
    check_results = [{ object_kind = "check" }]
  }

  test "they stay if the plan fails for another reason" {
    named         = false
    plan_error    = "No valid credential sources found"
    check_results = [{ object_kind = "var" }]
  }

  test "every version loads those of resources and outputs" {
    check_results = [{ object_kind = "resource" }, { object_kind = "output" }]
  }
}
