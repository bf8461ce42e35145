migration "aws-security-group-rule" {
  revision = 3
  summary  = "The configuration has the new type of security group rule, and the state the old one"
  effect   = "lasting"
  phase    = "structure"
  subject  = "address"
  symptom  = "The plan destroys an aws_security_group_rule, and creates an aws_vpc_security_group_ingress_rule or _egress_rule"

  errors = [
    "Unable to Move Resource State",
    "InvalidPermission.Duplicate: the specified rule … already exists",
  ]

  links = [
    "https://github.com/hashicorp/terraform-provider-aws/issues/49149",
    "https://github.com/terraform-aws-modules/terraform-aws-security-group/issues/358",
  ]

  why = <<-EOT
    aws_vpc_security_group_ingress_rule and aws_vpc_security_group_egress_rule replace aws_security_group_rule, and
    the provider refuses a `moved` block. The patch stores the rule under the new type, with the id that AWS gave it.
  EOT

  caution = <<-EOT
    A rule with several sources is several rules in AWS, and the state has none of their ids. It gets advice. The
    provider can store the id of an ingress rule for an egress rule with the same ports and source. If another
    rule in the state has that id, the egress rule gets advice. If a group has such a pair and none does, prove the patch
    with `doctor` or --verify.
  EOT

  proven = <<-EOT
    With aws 6.46.0 against moto, the plan destroys ingress and egress rules before the patch, and has no change after
    it, also where `count` has become `for_each`. The wrong id of an egress rule rests on the provider's source.
  EOT

  next = (
    local.has_id && !local.has_ingress_id
    ? "Run `terraform plan`: it should neither destroy nor create the rule. If it does, compare the id with those that this command lists."
    : "List the rules with the command below, and write an `import` block for each. Then forget this entry with `tfstate-fix rm`."
  )

  commands = [[
    "aws", "ec2", "describe-security-group-rules", "--filters", "Name=group-id,Values=${self.security_group_id}",
  ]]

  needs "configuration" {}

  locals {
    group = try(self.self, false) == true ? self.security_group_id : try(self.source_security_group_id, null)
    sources = {
      cidr_ipv4                    = compact(try(concat(self.cidr_blocks), []))
      cidr_ipv6                    = compact(try(concat(self.ipv6_cidr_blocks), []))
      prefix_list_id               = compact(try(concat(self.prefix_list_ids), []))
      referenced_security_group_id = compact([local.group])
    }
    has_one_source = length(flatten(values(local.sources))) == 1
    has_id         = local.has_one_source && try(startswith(self.security_group_rule_id, "sgr-"), false)
    has_ports      = self.protocol != "-1"

    has_ingress_id = local.has_id && self.type == "egress" && (
      count_stored("aws_security_group_rule", "security_group_rule_id", self.security_group_rule_id) > 1
      || count_stored("aws_vpc_security_group_ingress_rule", "id", self.security_group_rule_id) > 0
    )

    rule = merge(
      { security_group_id = self.security_group_id, ip_protocol = self.protocol },
      local.has_ports ? { from_port = self.from_port, to_port = self.to_port } : {},
      { for name, all in local.sources : name => one(all) if local.has_one_source },
    )
  }

  match {
    providers = ["hashicorp/aws"]
    types     = ["aws_security_group_rule"]
    when      = try(contains(["ingress", "egress"], self.type), false) && can(local.rule)
  }

  retype {
    to             = "aws_vpc_security_group_${self.type}_rule"
    same           = local.rule
    schema_version = 0
    keep           = ["region", "security_group_rule_id"]

    set = merge({ from_port = null, to_port = null }, local.rule, {
      id          = self.security_group_rule_id
      description = try(coalesce(self.description), null)
    })
  }

  hold {
    when    = version_in(provider.version, "< 4.56.0")
    because = "aws ${provider.version} cannot read it as ${found.type}. Upgrade the provider to 4.56.0 or later first"
  }

  advise {
    when    = !local.has_one_source
    because = "it has several sources, and so is several rules in AWS, whose ids are not in the state"
  }

  advise {
    when    = !local.has_id
    because = "the state lacks the id of the rule, which the provider stores from 4.40.0 on"
  }

  advise {
    when    = local.has_ingress_id
    because = "another rule has the same id: the provider can store the id of an ingress rule for its egress twin"
  }

  confirm {
    because = "the configuration declares it as ${found.address}"
  }

  test "an ingress rule gets the id that AWS gave it" {
    verdict = "confirmed"
    config  = "resource \"aws_vpc_security_group_ingress_rule\" \"test\" {\n  cidr_ipv4 = \"10.1.0.0/16\"\n  from_port = 443\n}"
    fields  = { schema_version = 2 }
    before = {
      id          = "sgrule-1", type = "ingress", protocol = "tcp", from_port = 443, to_port = 443
      cidr_blocks = ["10.1.0.0/16"], security_group_id = "sg-1", security_group_rule_id = "sgr-1"
    }
    resources       = [{}]
    after_resources = [{ type = "aws_vpc_security_group_ingress_rule" }]
    after_fields    = { schema_version = 0 }
    after = {
      id                = "sgr-1", ip_protocol = "tcp", from_port = 443, to_port = 443, description = null
      cidr_ipv4         = "10.1.0.0/16", cidr_ipv6 = null, prefix_list_id = null, referenced_security_group_id = null
      security_group_id = "sg-1", security_group_rule_id = "sgr-1"
    }
  }

  test "several sources need an import" {
    next_contains = "describe-security-group-rules"
    config        = "resource \"aws_vpc_security_group_ingress_rule\" \"test\" {}"
    resources     = [{}]
    before = {
      type              = "ingress", protocol = "-1", cidr_blocks = ["10.1.0.0/16", "10.2.0.0/16"]
      security_group_id = "sg-1", security_group_rule_id = ""
    }
  }

  test "so does a rule without its id" {
    next_contains = "`import` block"
    config        = "resource \"aws_vpc_security_group_egress_rule\" \"test\" {}"
    resources     = [{}]
    before        = { type = "egress", protocol = "-1", self = true, security_group_id = "sg-1" }
  }

  test "so does an egress rule that has the id of its ingress twin" {
    next_contains = "`import` block"
    config        = "resource \"aws_vpc_security_group_egress_rule\" \"test\" {}"
    before        = { type = "egress", protocol = "-1", self = true, security_group_id = "sg-1", security_group_rule_id = "sgr-1" }
    resources     = [{}, { name = "in", instances = [{ attributes = { type = "ingress", security_group_rule_id = "sgr-1" } }] }]
  }

  test "also once that twin has the new type" {
    next_contains = "`import` block"
    config        = "resource \"aws_vpc_security_group_egress_rule\" \"test\" {}"
    before        = { type = "egress", protocol = "-1", self = true, security_group_id = "sg-1", security_group_rule_id = "sgr-1" }
    resources     = [{}, { type = "aws_vpc_security_group_ingress_rule", instances = [{ attributes = { id = "sgr-1" } }] }]
  }

  test "another source is another rule" {
    config    = "resource \"aws_vpc_security_group_egress_rule\" \"test\" {\n  cidr_ipv4 = \"0.0.0.0/0\"\n}"
    resources = [{}]
    before    = { type = "egress", protocol = "-1", self = true, security_group_id = "sg-1", security_group_rule_id = "sgr-1" }
  }

  test "so is the other direction" {
    config    = "resource \"aws_vpc_security_group_ingress_rule\" \"test\" {}"
    resources = [{}]
    before    = { type = "egress", protocol = "-1", self = true, security_group_id = "sg-1", security_group_rule_id = "sgr-1" }
  }

  test "a provider that is too old for the new type holds the patch back" {
    verdict          = "confirmed"
    provider_version = "4.55.0"
    config           = "resource \"aws_vpc_security_group_ingress_rule\" \"test\" {}"
    resources        = [{ type = "aws_security_group_rule" }]
    before           = { type = "ingress", protocol = "-1", security_group_id = "sg-1", security_group_rule_id = "sgr-1", cidr_blocks = ["10.0.0.0/8"] }
  }
}
