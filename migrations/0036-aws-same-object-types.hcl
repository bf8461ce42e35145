migration "aws-same-object-types" {
  revision = 2
  summary  = "The configuration has aws_s3_object or aws_lb, and the state the old name"
  effect   = "lasting"
  phase    = "structure"
  subject  = "address"
  symptom  = "The plan destroys an aws_s3_bucket_object or an aws_alb, and creates an aws_s3_object or an aws_lb"
  errors   = ["Move Resource State Not Supported"]

  links = [
    "https://github.com/hashicorp/terraform-provider-aws/issues/25412",
    "https://github.com/hashicorp/terraform-provider-aws/pull/1806",
  ]

  why = <<-EOT
    aws_s3_object has replaced aws_s3_bucket_object, and each aws_alb type is another name for an aws_lb type. The
    provider refuses a `moved` block between them. The patch changes the type, and keeps every attribute.
  EOT

  caution = <<-EOT
    With another bucket, key, name, port, region or provider, the configuration means another object, and there is no
    finding. Where these come from other resources, only a plan can compare them.
  EOT

  proven = <<-EOT
    With aws 6.46.0 against moto, the plan destroys an object, a target group and its attachment before the patch, and
    has no change after it. The other aws_alb types rest on the provider's source.
  EOT

  next = "Run `terraform plan`: it should neither destroy nor create the object."

  needs "configuration" {}

  locals {
    identifying = {
      aws_s3_bucket_object            = ["bucket", "key"]
      aws_alb                         = ["name"]
      aws_alb_listener                = ["load_balancer_arn", "port"]
      aws_alb_listener_certificate    = ["listener_arn", "certificate_arn"]
      aws_alb_listener_rule           = ["listener_arn", "priority"]
      aws_alb_target_group            = ["name"]
      aws_alb_target_group_attachment = ["target_group_arn", "target_id", "port"]
    }
  }

  match {
    providers = ["hashicorp/aws"]
    types = [
      "aws_s3_bucket_object", "aws_alb", "aws_alb_listener", "aws_alb_listener_certificate", "aws_alb_listener_rule",
      "aws_alb_target_group", "aws_alb_target_group_attachment",
    ]
  }

  retype {
    to   = resource.type == "aws_s3_bucket_object" ? "aws_s3_object" : replace_text(resource.type, "aws_alb", "aws_lb")
    same = { for name in concat(["region"], local.identifying[resource.type]) : name => self[name] if can(coalesce(self[name])) }
  }

  hold {
    when    = resource.type == "aws_s3_bucket_object" && version_in(provider.version, "< 4.0.0")
    because = "aws ${provider.version} cannot read it as ${found.type}. Upgrade the provider to 4.0.0 or later first"
  }

  rule_out {
    when    = !found.is_moved && !try(startswith(self.name, coalesce(found.config.name_prefix)), true)
    because = "its name does not start with the configured name_prefix, so the configuration means another object"
  }

  confirm {
    because = "the configuration declares it as ${found.address}"
  }

  test "the type changes, and the content stays" {
    verdict         = "confirmed"
    config          = "resource \"aws_s3_object\" \"test\" {\n  bucket = \"files\"\n  key = \"a.txt\"\n}"
    before          = { bucket = "files", key = "a.txt", content = "hello" }
    resources       = [{ type = "aws_s3_bucket_object" }]
    after_resources = [{ type = "aws_s3_object" }]
  }

  test "a moved block is followed" {
    verdict         = "confirmed"
    config          = "resource \"aws_lb\" \"public\" {}\nmoved {\n  from = aws_alb.test\n  to = aws_lb.public\n}"
    before          = { name = "web" }
    resources       = [{ type = "aws_alb" }]
    after_resources = [{ type = "aws_lb", name = "public" }]
  }

  test "a bucket that only a plan can tell leaves a doubt" {
    verdict         = "suspected"
    config          = "resource \"aws_s3_object\" \"test\" {\n  bucket = aws_s3_bucket.files.id\n  key = \"a.txt\"\n}"
    before          = { bucket = "files", key = "a.txt" }
    resources       = [{ type = "aws_s3_bucket_object" }]
    after_resources = [{ type = "aws_s3_object" }]
  }

  test "another key is another object" {
    config    = "resource \"aws_s3_object\" \"test\" {\n  bucket = \"files\"\n  key = \"b.txt\"\n}"
    before    = { bucket = "files", key = "a.txt" }
    resources = [{ type = "aws_s3_bucket_object" }]
  }

  test "so is another bucket" {
    config    = "resource \"aws_s3_object\" \"test\" {\n  bucket = \"other\"\n  key = \"a.txt\"\n}"
    before    = { bucket = "files", key = "a.txt" }
    resources = [{ type = "aws_s3_bucket_object" }]
  }

  test "so is another name" {
    config    = "resource \"aws_lb\" \"test\" {\n  name = \"other\"\n}"
    before    = { name = "web" }
    resources = [{ type = "aws_alb" }]
  }

  test "the configuration still has the old type" {
    config    = "resource \"aws_alb\" \"test\" {}\nresource \"aws_lb\" \"test\" {}"
    before    = { name = "web" }
    resources = [{ type = "aws_alb" }]
  }

  test "another region is another object" {
    config    = "resource \"aws_lb\" \"test\" {\n  region = \"eu-west-1\"\n}"
    before    = { name = "web", region = "us-east-1" }
    resources = [{ type = "aws_alb" }]
  }

  test "so is another provider" {
    config    = "resource \"aws_lb\" \"test\" {\n  provider = aws.eu\n}"
    before    = { name = "web" }
    resources = [{ type = "aws_alb" }]
  }

  test "so is another prefix" {
    config    = "resource \"aws_lb\" \"test\" {\n  name_prefix = \"new\"\n}"
    before    = { name = "web" }
    resources = [{ type = "aws_alb" }]
  }

  test "no key is made up for a for_each that only a plan can tell" {
    verdict   = "suspected"
    config    = "resource \"aws_lb\" \"test\" {\n  for_each = var.all\n}"
    before    = { name = "web" }
    resources = [{ type = "aws_alb" }]
  }

  test "an address is not taken from the object that moves there" {
    config    = "resource \"aws_lb\" \"test\" {}\nmoved {\n  from = aws_lb.other\n  to = aws_lb.test\n}"
    before    = { name = "web" }
    resources = [{ type = "aws_alb" }, { type = "aws_lb", name = "other" }]
  }

  test "a moved block to another object leaves a doubt" {
    verdict   = "suspected"
    after_resources = [{ type = "aws_lb" }]
    config    = "resource \"aws_lb\" \"test\" {\n  name = \"other\"\n}\nmoved {\n  from = aws_alb.test\n  to = aws_lb.test\n}"
    before    = { name = "web" }
    resources = [{ type = "aws_alb" }]
  }

  test "moved blocks are followed to their end" {
    after_resources = [{ type = "aws_lb", name = "c" }]
    config    = "resource \"aws_lb\" \"c\" {}\nmoved {\n  from = aws_alb.test\n  to = aws_lb.b\n}\nmoved {\n  from = aws_lb.b\n  to = aws_lb.c\n}"
    before    = { name = "web" }
    resources = [{ type = "aws_alb" }]
  }

  test "a tainted object is replaced anyway" {
    verdict   = "suspected"
    fields = { status = "tainted" }
    after_resources = [{ type = "aws_lb" }]
    config    = "resource \"aws_lb\" \"test\" {}"
    before    = { name = "web" }
    resources = [{ type = "aws_alb" }]
  }

  test "a provider that is too old for the new type holds the patch back" {
    verdict          = "confirmed"
    provider_version = "3.74.0"
    config           = "resource \"aws_s3_object\" \"test\" {}"
    resources        = [{ type = "aws_s3_bucket_object" }]
  }
}
